"""The built-in messages: each wording has one diagnosis, and ordinary output has none."""

# ruff: noqa: E501

import io
import json

import pytest

from linkaudit.explain import scan
from linkaudit.explain.diagnosis import diagnose_log
from linkaudit.explain.messages import load_messages
from linkaudit.rulebook.rulebook import Rulebook
from tests.support.build import run_cli, run_command

NOT_FOUND = "cannot open shared object file: No such file or directory"
PRELOAD = "ERROR: ld.so: object '/a/libx.so' from LD_PRELOAD cannot be preloaded ({}): ignored."
EXPECTED_IDS = {
    "a: relocation error: a: symbol f, version V_2 not defined in file libx.so with link time reference": "symbol-version-undefined",
    "a: symbol _dl_x version GLIBC_PRIVATE not defined in file ld.so with link time reference": "glibc-mixed",
    "sh: symbol lookup error: /a/libc.so.6: undefined symbol: _dl_x, version GLIBC_PRIVATE": "glibc-mixed",
    "a: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by a)": "glibc-too-old",
    "a: /lib64/libc.so.6: version GLIBC_2.34' not found (required by a)": "glibc-too-old",
    "libc.so.6: version `GLIBC_2.38' not found (required by /.singularity.d/libs/libGLX.so.0)": "container-host-library",
    "libx.so: ELF load command address/offset not properly aligned": "segment-misaligned",
    "libx.so: failed to map segment from shared object": "segment-not-mapped",
    "libx.so: failed to map segment from shared object: Cannot allocate memory": "loader-out-of-memory",
    PRELOAD.format("failed to map segment from shared object"): "segment-not-mapped",
    PRELOAD.format("cannot open shared object file"): "preload-not-found",
    PRELOAD.format("wrong ELF class: ELFCLASS32"): "wrong-elf-class",
    "libx.so: cannot open shared object file: Permission denied": "library-denied",
    f"ImportError: libcuda.so.1: {NOT_FOUND}": "gpu-driver-absent",
    f"ImportError: libcudart.so.12: {NOT_FOUND}": "library-not-found",
    "bash: ./a: /old/bin/python: bad interpreter: No such file or directory": "script-interpreter",
    "bash: ./a: /bin/sh^M: bad interpreter: No such file or directory": "script-line-endings",
    "/usr/bin/env: \u2018python\\r\u2019: No such file or directory": "script-line-endings",
    "libx.so: undefined symbol: __log_finite": "finite-math-symbol",
    "tar: Relink `/a/libimf.so' with `/lib64/libm.so.6' for IFUNC symbol `sincosf'": "ifunc-relink",
    "x.so: undefined symbol: _ZSt28__throw_bad_array_new_lengthv": "undefined-cxx-runtime-symbol",
    "x.so: undefined symbol: _ZNSt7__cxx1119basic_ostringstreamIcEC1Ev": "undefined-cxx-runtime-symbol",
    "x.so: undefined symbol: _ZN3foo4nameB5cxx11Ev": "undefined-cxx-string-symbol",
    "x.so: undefined symbol: _ZN3foo7processEv": "undefined-cxx-symbol",
    "x.so: undefined symbol: _ZN3c105ErrorC1ERKSs": "torch-extension",
    "free(): invalid pointer": "heap-corruption",
    "double free or corruption (!prev)": "heap-corruption",
    "ValueError: numpy.dtype size changed, may indicate binary incompatibility.": "numpy-abi",
    "mpi4py.MPI.Comm size changed, may indicate binary incompatibility.": "mpi4py-type-size",
    "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.0.0": "numpy-abi",
    "Importing the numpy C-extensions failed.\n\nOriginal error was: No module named 'numpy.core._multiarray_umath'": "numpy-core-absent",
    f"Importing the numpy C-extensions failed.\n\nOriginal error was: libblas.so.3: {NOT_FOUND}": "library-not-found",
    "AttributeError: python: undefined symbol: archive_errno": "python-ctypes",
    "AttributeError: /a/bin/python3.11: undefined symbol: archive_errno": "python-ctypes",
    "python: symbol lookup error: python: undefined symbol: Py_BytesMain": "python-program-symbol",
    "ImportError: /a/x.so: undefined symbol: _PyGen_Send": "python-extension-version",
    "ImportError: /a/x.so: undefined symbol: _ZN3c104cuda9SetDeviceEi": "torch-extension",
    "Can't load '/a/X.so' for module X: /a/X.so: undefined symbol: Perl_xs_handshake at": "perl-xs-version",
    f"unable to load shared object \u2018/a/sf.so\u2019:\n  libgdal.so.26: {NOT_FOUND}": "library-not-found",
    "unable to load shared object '/a/sf.so':": "r-load-failed",
    "\u2502 could not load library \"/a/libx.so\"\n\u2502 libstdc++.so.6: version `GLIBCXX_3.4.30' not\n\u2502 found": "cxx-runtime-too-old",
    '{"error": "No module named \\\'encodings\\\'\\n"}': "python-standard-library",
    "CUDA error: no kernel image is available for execution on the device": "gpu-no-code",
    "the provided PTX was compiled with an unsupported toolchain.": "cuda-ptx-too-new",
    "CommandLine Error: Option 'help-list' registered more than once!": "registered-twice",
    "Sorry!  You were supposed to get help about:\n    opal_init:startup:internal-failure": "openmpi-moved",
    "OSError: Can't read data (can't open directory: /usr/local/hdf5/lib/plugin)": "hdf5-filter",
    'node n1 exited without calling\n"finalize".': "mpi-no-finalize",
    "Runtime environment uses unsupported PMI version PMIx. Aborting.": "mpi-wrong-pmi",
    "Fatal error in internal_Init: Other MPI error\nlauncher not compatible with PMIx client": "mpi-wrong-pmi",
    "Fatal error in PMPI_Init: Other MPI error\nOFI addrinfo() failed (ofi_init.c:1:No data available)": "ofi-no-provider",
    "A requested component was not found\nFramework: psec\nIt looks like pmix_init failed": "pmix-security",
    "srun: error: Couldn't find the specified plugin name for mpi/pmix looking at all files": "slurm-mpi-plugin-absent",
    "/a/bin/mpiicc: line 5: icc: command not found": "mpi-wrapper-compiler",
    "perl: warning: Setting locale failed.": "locale-absent",
    "what():  locale::facet::_S_create_c_locale name not valid": "locale-absent",
    "warning: Using 'getpwnam' in statically linked applications requires at runtime the shared libraries": "static-program-nss",
    'FATAL: "solver": executable file not found in $PATH': "container-command-absent",
    "bwrap: No permissions to create new namespace": "container-namespace",
    "invalid mount config: bind source path does not exist: /a": "container-bind",
    "Error: unresolvable CDI devices nvidia.com/gpu=all": "container-gpu-runtime",
    "FATAL: Couldn't determine user account information: user: unknown userid 7": "container-unknown-user",
    "FATAL: could not open image /a/x.sif: image format not recognized": "container-image-format",
    "FATAL: starter-suid doesn't have setuid bit set": "container-setuid",
    "nvidia-container-cli: initialization error: nvml error: driver not loaded": "gpu-not-visible",
    "pynvml.NVMLError_DriverNotLoaded: Driver Not Loaded": "gpu-not-visible",
    "NVMLError_LibraryNotFound: NVML Shared Library Not Found": "gpu-driver-absent",
    "Cannot read /a/rocblas/library/TensileLibrary.dat: No such file or directory": "rocblas-kernels",
    "rocblaslt error: Could not load /a/TensileLibrary_lazy_gfx90a.dat": "rocblas-kernels",
    "libcudnn_cnn.so.9: undefined symbol: f, version libcudnn_graph.so.9": "cuda-libraries-mixed",
    "RuntimeError: CUDA unknown error - this may be due to an incorrectly set up environment": "cuda-initialization",
    "Failed to initialize NVML: Unknown Error": "cuda-initialization",
    "RuntimeError: Cannot re-initialize CUDA in forked subprocess.": "cuda-after-fork",
    "gpu_device.cc:1] Cannot dlopen some GPU libraries.": "cuda-libraries-absent",
    "ValueError: libcublas.so.*[0-9] not found in the system path ['/a']": "cuda-libraries-absent",
    "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED": "cuda-library-initialization",
    "OSError: CUDA_HOME environment variable is not set.": "cuda-toolkit-absent",
    "RuntimeWarning: compiletime version 3.8 of module 'a.b' does not match runtime version 3.11": "python-extension-version",
    "compile time Python version 3.13 of module 'a' was newer than runtime version 3.12": "python-extension-version",
    "x.so: undefined symbol: PyObject_Vectorcall": "python-extension-version",
    "ImportError: a.b does not export expected C function f": "python-binary-type",
    "ModuleNotFoundError: No module named '_curses'": "python-optional-module",
    "Error: Python shared library not found, Python bindings not loaded.": "python-shared-library",
    "ImportError: Failed to load PyTorch C extensions:": "torch-core-absent",
    "Perl v5.26.0 required--this is only v5.16.3, stopped at a line 1.": "perl-too-old",
    "unable to load shared object '/a/x/libs/x.so':\n  /a/x/libs/x.so: undefined symbol: R_getVar": "r-api-symbol",
    "package 'x' was built under R version 4.4.1": "r-built-under",
    "namespace 'x' 0.2 is already loaded, but >= 0.3 is required": "r-namespace-version",
    "Error in library(x) : there is no package called 'x'": "r-package-absent",
    "RuntimeError: R was not built as a library": "r-shared-library",
    "ArgumentError: Package X [1] is required but does not seem to be installed:": "julia-package-absent",
    "Warning: CUDA runtime library libcublas.so.12 was loaded from a system path.": "julia-cuda-system-library",
    "/a/bin/h5pcc: line 9: /build/bin/mpicc: No such file or directory": "mpi-wrapper-compiler",
    "/a/bin/mpif90: line 9: /build/bin/gfortran: No such file or directory": "mpi-wrapper-compiler",
    "/a/bin/h5cc: line 9: gcc: command not found": "mpi-wrapper-compiler",
    "/a/bin/mpicc: 1: eval: gcc: not found": "mpi-wrapper-compiler",
    "Found both env vars PMI_SIZE and PMIX_NAMESPACE.": "mpi-pmi-ambiguous",
    "[mpiexec@n1] HYDU_parse_hostfile (args.c:1): unable to open host file: /a/hosts": "mpi-host-file",
    "Open RTE was unable to open the hostfile:": "mpi-host-file",
    'The value of the MCA parameter "plm_rsh_agent" was set to a path': "mpi-remote-shell",
    "A call to mkdir was unable to create the desired directory:": "mpi-session-directory",
    "would result in binding more\nprocesses than cpus on a resource:": "mpi-binding",
    "Open MPI does not support recursive calls of mpirun": "mpi-nested-launch",
    "x.so: undefined symbol: _ZN3MPI8Datatype4FreeEv": "mpi-cxx-bindings",
    "pml_ucx.c:1 Error: Failed to create UCP worker": "ucx-worker-failed",
    "Unable to allocate shared memory for intra-node messaging.": "shared-memory-full",
    "RuntimeError: NetCDF: HDF error": "netcdf-hdf-error",
    "libx.so: undefined symbol: r_sign": "undefined-symbol",
    "mpi4py.MPI.Comm has the wrong size, try recompiling": "mpi4py-type-size",
    "numpy.dtype has the wrong size, try recompiling": "numpy-abi",
    "CondaError: Run 'conda init' before 'conda activate'": "conda-not-initialized",
    "EnvironmentNameNotFound: Could not find conda environment: a": "conda-environment-absent",
    "[mpiexec@n1] match_arg (utils/args/args.c:163): unrecognized argument oversubscribe": "mpi-launcher-option",
    '/usr/bin/mpirun.openmpi: Error: unknown option "-genv"': "mpi-launcher-option",
    "mpirun does not support recursive calls": "mpi-nested-launch",
    "/var/spool/job00007/slurm_script: line 4: mb: command not found": "command-absent",
    "/var/spool/job00007/slurm_script: line 4: module: command not found": "module-command-absent",
    "/var/spool/job00013/slurm_script: line 4: /var/spool/job00013/env.sh: No such file or directory": "spool-directory",
    "slurmstepd: error: execve(): /a/./b: Permission denied": "program-not-executable",
    "ModuleNotFoundError: No module named 'fasteos'": "python-module-absent",
    "Fortran runtime error: Cannot open file 'input.nml': No such file or directory": "fortran-file-absent",
    'InitError: Artifact "NCCL" was not found by looking in the paths:': "julia-artifact-absent",
    "Unable to open /dev/kfd read-write: Cannot allocate memory": "gpu-not-visible",
    "a.B has the wrong size, try recompiling": "python-binary-type",
}  # fmt: skip
ORDINARY_OUTPUT = """
Loading shared library libsolver.so, version 2.1
checking whether the version 3 header is present... not found
Parameter file read; memory allocation failed for 0 of 12 blocks
Bad magic number in super-block; input file too short
Error: invalid datatype in column 3; invalid operand; illegal operands
Schema 2 does not match runtime version 3; the plugin is already loaded, but disabled
Request had invalid authentication credentials
UCX  INFO  UCP version 1.17; PMIx 5.0; MPI_Init took 0.2 s on rank 0 of 128
Successfully opened dynamic library libcuda.so.1
Compiled with NumPy 2.1, HDF5 1.14 and protobuf 5; the server is busy or unavailable
"""


@pytest.fixture(scope="module")
def rulebook():
    return Rulebook()


@pytest.fixture
def list_ids(rulebook, monkeypatch):
    messages = load_messages(rulebook)
    monkeypatch.setattr("linkaudit.explain.diagnosis.Rulebook", lambda _: rulebook)
    monkeypatch.setattr("linkaudit.explain.diagnosis.load_messages", lambda _: messages)
    return lambda text: [m.id for m in diagnose_log(io.BytesIO(text.encode())).messages]


def test_each_line_has_exactly_one_diagnosis(list_ids):
    assert {text: list_ids(text) for text in EXPECTED_IDS} == {
        text: [message_id] for text, message_id in EXPECTED_IDS.items()
    }


def test_no_wording_is_shadowed_by_another_message(rulebook):
    messages = load_messages(rulebook)
    scanner = scan.Scanner({phrase: m for m in messages for phrase in m.phrases})
    for message in messages:
        for phrase in message.phrases:
            scanner.occurrences.clear()
            scanner.scan_log(io.BytesIO(phrase.text.replace("{}", "x").replace("*", " ").encode()))
            assert scanner.occurrences.keys() & set(message.phrases), phrase.text


def test_ordinary_output_matches_nothing(list_ids):
    assert list_ids(ORDINARY_OUTPUT) == []


def test_a_generic_message_is_kept_unless_its_cause_is_nearby(list_ids):
    generic = "Fatal error in PMPI_Init\n"
    assert list_ids(generic + "libx.so: no version information available") == [
        "mpi-init-failed",
        "no-version-information",
    ]
    assert list_ids(generic + "\n" * 50 + "DUE TO TIME LIMIT") == ["mpi-init-failed", "time-limit"]


def test_the_longer_wording_is_selected_across_blocks(list_ids, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_BYTES", 1009)
    line = PRELOAD.format("cannot open shared object file") + "\n"
    assert list_ids(line * 400) == ["preload-not-found"]


def test_a_file_that_cannot_be_mapped_is_not_reported_as_missing():
    text = PRELOAD.format("failed to map segment from shared object")
    output = run_cli("explain", "-", stdin=text).stdout
    assert ("noexec" in output, "missing-library" in output) == (True, False)


def test_static_tls_fix_checks_the_loaded_copy_before_preloading():
    text = "/a/libx.so: cannot allocate memory in static TLS block"
    (message,) = json.loads(run_cli("explain", "-", "-f", "json", stdin=text).stdout)["messages"]
    assert message["fix"].index("LD_LIBRARY_PATH") < message["fix"].index("LD_PRELOAD")
    assert [cause["rule"] for cause in message["causes"]] == ["static-tls", "library-overridden"]


def test_a_real_failed_preload_is_one_fault(build):
    app = build.compile_program("app", "int main(void) {}")
    env = {"LD_PRELOAD": build.dir / "libabsent.so"}
    log = run_command(app, env=env).stderr
    result = run_cli("explain", "-", "-f", "json", stdin=log)
    (message,) = json.loads(result.stdout)["messages"]
    assert (message["subjects"], "LD_PRELOAD" in message["fix"]) == ([str(env["LD_PRELOAD"])], True)


def test_dlopen_searches_for_a_bare_name_as_the_loader_does(build):
    build.compile_library("plugins/libplugin.so", "int absent(); int f() { return absent(); }")
    source = """#include <dlfcn.h>
        #include <stdio.h>
        int main(void) { if (!dlopen("libplugin.so", RTLD_NOW)) puts(dlerror()); }"""
    app = build.compile_program("app", source, f"-Wl,-rpath,{build.dir}/plugins")
    arguments = ("explain", "-", "-f", "json", "--target", app, "--dlopen", "libplugin.so")
    result = run_cli(*arguments, stdin=run_command(app).stdout.rpartition(".so: ")[2])
    cause = json.loads(result.stdout)["messages"][0]["causes"][0]
    assert (cause["rule"], cause["status"]) == ("missing-symbol", "present")

    result = run_cli(app, "--dlopen", "libabsent.so")
    assert (result.returncode, "search path" in result.stdout + result.stderr) == (2, True)


def test_a_real_dead_interpreter_line_is_confirmed(build):
    script = build.write_file("tool", f"#!{build.dir}/gone/bin/python\n")
    script.chmod(0o755)
    log = run_command("bash", "-c", f"{script}; true").stderr
    result = run_cli("explain", "-", "-f", "json", "--target", script, stdin=log)
    (message,) = json.loads(result.stdout)["messages"]
    assert (message["causes"][0]["rule"], message["causes"][0]["status"]) == (
        "bad-interpreter",
        "present",
    )


def test_a_long_line_is_quoted_from_a_word_boundary():
    path = f"/{'d' * 100}/libx.so"
    output = run_cli(
        "explain", "-", stdin=f"ImportError: {path}: undefined symbol: solve_\n"
    ).stdout
    assert f"... {path}: undefined symbol: solve_" in output
