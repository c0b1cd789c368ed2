"""One entry point for each parser, with seeds. A target may raise only `LinkauditError`.

test_seeded.py mutates the seeds quickly, and tools/fuzz.py passes the same targets to atheris.
"""

import io
import os
import re
import resource
import struct
import sys
import zlib
from contextlib import suppress

from linkaudit.containers.root import ContainerRoot
from linkaudit.elf.call_sites import CodeReader
from linkaudit.elf.contents import read_symbols
from linkaudit.elf.device_code import CUDA_SECTION, HIP_SECTION, parse_bundles
from linkaudit.elf.file import read_elf
from linkaudit.elf.machines import MACHINES
from linkaudit.elf.operands import FunctionCode
from linkaudit.elf.relocatable import Archive
from linkaudit.elf.variables import read_static_variables
from linkaudit.engine.run import Audit
from linkaudit.engine.session import Session
from linkaudit.errors import LinkauditError
from linkaudit.explain.messages import load_messages
from linkaudit.explain.scan import Scanner
from linkaudit.inventory.env_file import read_env_file
from linkaudit.inventory.targets import Target, Unit
from linkaudit.jobs.script import ScriptFollower
from linkaudit.loader.cache import Cache
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from linkaudit.python_imports.recorded_files import list_removed_libraries
from linkaudit.report import text
from linkaudit.report.document import read_report
from linkaudit.results import tree
from linkaudit.results.collector import Collector
from linkaudit.rulebook.ignore_file import read_entries
from linkaudit.rulebook.selection import select_rules
from linkaudit.scenarios.builder import build_command_scenario
from linkaudit.settings import Settings
from linkaudit.shell import find_invocations
from linkaudit.site.condor_config import CondorConfig
from linkaudit.site.slurm_conf import SlurmConf
from tests.jobs.test_real_jobs import CASES, format_script
from tests.shell.wrappers import BASH_WRAPPERS, POSIX_WRAPPERS
from tests.support.build import Build, run_cli, run_command
from tests.support.components import REPOSITORY, require_tool
from tests.support.containers import build_squashfs, wrap_in_sif

MEMORY_LIMIT_BYTES = 1 << 30
TIMEOUT_SECONDS = 10  # for one input
TARGET_NAMES = (
    "elf",
    "code",
    "cache",
    "slurm_conf",
    "condor_config",
    "log",
    "ignore_file",
    "env_file",
    "report",
    "shell",
    "job",
    "python",
    "image",
    "gpu_code",
    "archive",
)

_LIBRARY = """int table[4]; __thread int tls_value; int helper(int n) { return n; }
int work(void) { return helper(table[0] + tls_value); }"""
_PROGRAM = "extern int table[4]; long helper; void _start(void) { table[1] = work(); }"
_MINIMAL_FLAGS = ("-nostdlib", "-g", "-Wl,-z,noseparate-code,-z,norelro,--allow-shlib-undefined")


class FuzzTargets:
    def __init__(self, directory):
        os.environ["LINKAUDIT_TRACEBACK"] = "1"  # or a crash would become a line in the report
        self._build, self._path = Build(directory), str(directory / "lib/libwork.so")
        self._audit = Audit(Settings(profile="full", env={}), Root())
        self._rules = select_rules(self._audit.rulebook, self._audit.settings)
        self._phrases = {p: m for m in load_messages(self._audit.rulebook) for p in m.phrases}
        self._library = self._build.compile_library(
            "lib/libwork.so", _LIBRARY, *_MINIMAL_FLAGS, versions="V { *; };"
        )
        self._program = self._build.compile_program("app", _PROGRAM, self._library, *_MINIMAL_FLAGS)

    def run_target(self, name, data):
        with open(self._path, "wb") as file:
            file.write(data)
        with suppress(LinkauditError):
            getattr(self, f"_fuzz_{name}")(data)

    def create_seeds(self, name):
        return getattr(self, f"_create_{name}_seeds")()

    def _fuzz_elf(self, _):
        """Audit the input as a target, and as a dependency of a valid program."""
        read_elf(self._path)
        context = self._audit.create_context()
        session, collector = Session(self._rules, context), Collector()
        for path in (self._path, str(self._program)):
            session.audit(Target(path, Unit([path], context.environment), False), collector)
        assert text.render_report(collector.build_report(), 2).replace("\n", "").isprintable()
        library = context.files.open_object(self._path)
        library.file.verify_tables()
        list(tree.iter_bindings(context.loader.start(library, context.environment), "*"))

    def _create_elf_seeds(self):
        linker_flags = ("-Wl,--hash-style=sysv,-rpath,$ORIGIN:x,-f,libaux.so", "-ffast-math", "-s")
        files = [
            self._library,
            self._program,
            self._build.compile_library(
                "sysv.so", _LIBRARY, *linker_flags, "-Wl,-z,noseparate-code"
            ),
            self._build.compile_library(
                "i386.so", _LIBRARY, *_MINIMAL_FLAGS, cc="i686-linux-gnu-gcc"
            ),
        ]
        return [path.read_bytes() for path in files]

    def _fuzz_archive(self, _):
        archive = Archive(self._path, self._path)
        archive.compute_fingerprints(archive.definitions)
        for name in list(archive.definitions)[:4]:
            archive.has_string(name)

    def _create_archive_seeds(self):
        source = _LIBRARY + 'const char *get_name(void) { return "name"; }'
        names = ("member_with_a_long_name.o", "i386.o")
        for name, compiler in zip(names, ("gcc", "i686-linux-gnu-gcc"), strict=True):
            self._build.compile_program(f"lib/{name}", source, "-c", cc=compiler)
        directory = self._build.dir / "lib"
        for options, name in (("rc", "regular.a"), ("rcT", "thin.a")):
            assert run_command("ar", options, name, *names, cwd=directory).returncode == 0
        return [(directory / name).read_bytes() for name in ("regular.a", "thin.a")]

    def _fuzz_gpu_code(self, data):
        for section in (CUDA_SECTION, HIP_SECTION):
            with suppress(LinkauditError):
                parse_bundles(lambda offset, size: data[offset : offset + size], len(data), section)

    def _create_gpu_code_seeds(self):
        image = struct.pack("<HHIQ8xHHI8xQ", 1, 257, 48, 8, 0, 9, 90, 0) + bytes(8)
        fat_binary = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 2 * len(image)) + 2 * image
        target = b"hipv4-amdgcn-amd-amdhsa--gfx90a"
        bundle = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<4Q", 1, 0, 0, len(target)) + target
        packed = zlib.compress(bundle)
        header = b"CCOB" + struct.pack("<HHIIQ", 2, 0, 24 + len(packed), len(bundle), 0)
        return [2 * fat_binary, 2 * bundle, header + packed]

    def _fuzz_code(self, data):
        """The readers of machine code and `.symtab`, which few audits reach."""
        raw_code = FunctionCode(data[:256], 0)
        sites = [(raw_code, position) for position in range(len(raw_code.operations))]
        raw_code.reads_sixth_argument()
        with suppress(LinkauditError):
            file = read_elf(self._path)
            read_static_variables(file)
            with file.reopen_image() as image:
                reader = CodeReader(file, image)
                if "dlopen" in file.symbols.imports and file.machine.name == "x86-64":
                    sites += reader.find_calls("dlopen")
                    reader.is_referenced(0x2000)
                    if symbol := file.symbols.find_definition("open_plugin"):
                        reader.list_indirect_transfers(symbol.value)
        for function, position in sites:
            function.trace_argument(position, 1)
            function.is_argument_set(position, 5)
            function.is_float_result_read(position)

    def _create_code_seeds(self):
        source = """int count; void *dlopen();
        int open_plugin(int is_deep) { count++; return !dlopen("x.so", is_deep ? 10 : 2); }"""
        for level in ("-O0", "-O2"):
            library = self._build.compile_library("code.so", source, level, *_MINIMAL_FLAGS, "-g0")
            yield library.read_bytes()
            symbol = (file := read_elf(str(library))).symbols.find_definition("open_plugin")
            yield from read_symbols(file, [symbol])

    def _fuzz_cache(self, data):
        for machine in (MACHINES[62, 64, "<"], MACHINES[22, 64, ">"]):
            Cache(data, machine).get_entries("libwork.so")

    def _create_cache_seeds(self):
        path = self._build.dir / "ld.so.cache"
        for cache_format in ("new", "compat", "old"):
            run_command(
                require_tool("ldconfig"),
                "-X",
                "-i",
                "-c",
                cache_format,
                "-C",
                path,
                self._library.parent,
            )
            yield path.read_bytes()[:4096]

    def _fuzz_slurm_conf(self, _):
        SlurmConf(Root(), self._path, self._audit.rulebook.get_table("slurm_records")).get_value(
            "PluginDir"
        )

    def _create_slurm_conf_seeds(self):
        extra_lines = (
            b'Include libwork.so\nNodeName=n[1-2] \\\n Features="a b" # c\\#\r\ninclude %c.conf\n'
        )
        return [path.read_bytes() + extra_lines for path in REPOSITORY.glob("samples/*/slurm.conf")]

    def _fuzz_condor_config(self, _):
        CondorConfig(Root(), self._path, {}).get_words("STARTD_ATTRS", "STARTD")

    def _create_condor_config_seeds(self):
        extra_lines = (
            b"if defined A\nB = $(A:x) $(B)\nelse\ninclude : libwork.so\nendif\nC @=e\nx\n@e\n"
        )
        return [
            path.read_bytes() + extra_lines for path in REPOSITORY.glob("samples/*/condor_config*")
        ]

    def _fuzz_log(self, data):
        Scanner(self._phrases).scan_log(io.BytesIO(data))

    def _create_log_seeds(self):
        symptoms = [
            s.encode() for rule in self._audit.rulebook.rules.values() for s in rule.symptoms
        ]
        return [b"\n[n1:7] 0: ".join(symptoms[start::8]) for start in range(8)]

    def _fuzz_ignore_file(self, _):
        list(read_entries(self._path, self._audit.rulebook))

    def _create_ignore_file_seeds(self):
        return [
            b"# schema: 1\nbin/a missing-symbol,loader 'f(int)' in=lib*.so unit=m/[12] # x\r\n* *\n"
        ]

    def _fuzz_env_file(self, _):
        read_env_file(self._path)

    def _create_env_file_seeds(self):
        return [b"A=1\0B=two\n\0", b"export A='1'\ndeclare -x B=\"2\"\nBASH_FUNC_f%%=() {\n}\n"]

    def _fuzz_report(self, _):
        text.render_report(read_report(self._path), 2)

    def _create_report_seeds(self):
        return [run_cli(self._program, "-f", "json", "--assume", "slurm=25.05").stdout.encode()]

    def _fuzz_image(self, _):
        root, pending = ContainerRoot(self._path, Environment({})), ["/"]
        while pending:
            path = pending.pop()
            if root.read_link(path) or path in ("/tmp", "/var", "/etc"):  # default binds
                continue
            pending += [os.path.join(path, name) for name in root.list_names(path)]
            with suppress(OSError):
                root.read_file(path)

    def _create_image_seeds(self):
        self._build.write_file("tree/opt/sub/data", "text" * 1500)
        (self._build.dir / "tree/opt/link").symlink_to("sub/data")
        uncompressed = ("-noI", "-noD", "-noF")
        images = [
            build_squashfs(self._build.dir / "tree", "-b", "4K", "-nopad", *options).read_bytes()
            for options in (uncompressed, ("-comp", "zstd"))
        ]
        return [*images, wrap_in_sif(images[0])]

    def _fuzz_python(self, data):
        """The input as a script, as `-c` code, as a `.pth` file and as a RECORD."""
        version = "python{}.{}".format(*sys.version_info)
        self._build.write_file(f"user/lib/{version}/site-packages/a.pth", "").write_bytes(data)
        context = self._audit.create_context()
        directory = str(self._build.dir)
        unit = Unit((), Environment({"PYTHONUSERBASE": f"{directory}/user"}, directory))
        python = context.files.open_object(os.path.realpath(sys.executable))
        for arguments in ([self._path], ["-Ic", os.fsdecode(data)]):
            build_command_scenario(context, python, arguments, unit)
        list_removed_libraries(context.root, self._path)

    def _create_python_seeds(self):
        return [
            b"import sys\nsys.path.insert(0, __file__ + '/\\ud800')\nimport a.b",
            b"from ctypes import *\nfrom ctypes.util import find_library\n"
            b"def load(n):\n try: return CDLL('/x/\\ud800' + n)\n except OSError: raise\n"
            b"load('a'); CDLL(find_library('x')).f; CDLL('libx.so', 256)",
            b"class A:\n def f(self): __import__('m')\nif __name__ == '__main__': A().f()",
            b"/tmp\nimport site; site.addsitedir('/a')\nimport __editable__a\npkg/a.so.1,,\n",
        ]

    def _fuzz_shell(self, _):
        find_invocations(Root(), self._path, Environment({}, str(self._build.dir)))

    def _fuzz_job(self, _):
        """Without the module tool, which mutated input must not reach."""
        environment = Environment({"PATH": "/usr/bin"}, str(self._build.dir))
        table = self._audit.rulebook.get_table("modules")
        ScriptFollower(Root(), environment, table).follow_job(self._path)

    def _create_job_seeds(self):
        scripts = [format_script(case, "repaired") for case in CASES.values()]
        return [
            re.sub(r"(?m)^(module|ml) ", ": ", text).replace("solver", "app").encode()
            for text in scripts
        ]

    def _create_shell_seeds(self):
        bodies = (POSIX_WRAPPERS | BASH_WRAPPERS).values()
        return [f"#!/bin/bash\n{body}".encode() for body in bodies]


def limit_memory():
    """Set RLIMIT_AS to the current size plus MEMORY_LIMIT_BYTES."""
    with open("/proc/self/statm") as file:
        mapped_bytes = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(
        resource.RLIMIT_AS, (mapped_bytes + MEMORY_LIMIT_BYTES, resource.RLIM_INFINITY)
    )
