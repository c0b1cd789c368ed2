"""A Python extension is audited after what its package loads before it."""

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.plugins import compile_extension, run_python

SERVICE = "int service(void) { return 0; }"


def get_results(report):
    """Each finding's severity, rule and the modules that it affects."""
    return [
        (f.severity, f.rule, [path.rpartition("/")[2].partition(".")[0] for path in f.targets])
        for f in report.findings
        if f.rule != "needs-load-order"
    ]


def write_record(build, *paths):
    text = "".join(
        f"{path.relative_to(build.dir / 'lib/python3/site-packages')},,\n" for path in paths
    )
    build.write_file("lib/python3/site-packages/pkg-1.dist-info/RECORD", text)


@pytest.mark.parametrize(("order", "works"), [("linked, bare", True), ("bare, linked", False)])
def test_only_an_earlier_import_supplies_a_library(build, order, works):
    library = build.compile_library("site-packages/pkg/libservice.so.1", SERVICE)
    compile_extension(build, "pkg/linked", "service()", library)
    compile_extension(build, "pkg/bare", "service()", library, rpath=False)
    build.write_file("site-packages/pkg/__init__.py", f"from . import {order}\n")
    assert (run_python(build, "import pkg").returncode == 0) == works
    expected = [] if works else [("error", "missing-library", ["bare"])]
    report = audit_paths(build.dir)
    assert (get_results(report), report.recap["skipped"]) == (expected, 0)


@pytest.mark.parametrize(("mode", "works"), [("RTLD_GLOBAL", True), ("RTLD_LOCAL", False)])
def test_a_ctypes_library_supplies_symbols_only_if_it_is_global(build, mode, works):
    build.compile_library("site-packages/pkg/libservice.so", SERVICE)
    compile_extension(build, "pkg/core", "service()")
    build.write_file(
        "site-packages/pkg/__init__.py",
        "import ctypes, os\n"
        f"ctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libservice.so'), ctypes.{mode})\n"
        "from . import core\n",
    )
    assert (run_python(build, "import pkg").returncode == 0) == works
    assert get_results(audit_paths(build.dir)) == (
        [] if works else [("error", "missing-symbol", ["core"])]
    )


def test_a_computed_load_leaves_only_installed_libraries_unchecked(build):
    library = build.compile_library("site-packages/other/libservice.so.1", SERVICE)
    compile_extension(build, "pkg/core", "service()", library, rpath=False)
    source = "import ctypes, sys\nctypes.CDLL(sys.stdin.read())\nfrom . import core\n"
    build.write_file("site-packages/pkg/__init__.py", source)
    report = audit_paths(build.dir / "site-packages/pkg")
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)
    library.unlink()
    assert list_findings(audit_paths(build.dir / "site-packages/pkg")) == ["error missing-library"]


@pytest.mark.parametrize(
    ("source", "severity"),
    [
        ("from . import backend\n", "error"),
        ("try:\n    from . import backend\nexcept ImportError:\n    pass\n", "warning"),
        ("def get_backend():\n    from . import backend\n", "warning"),
    ],
)
def test_an_extension_that_its_package_does_without_is_a_warning(build, source, severity):
    library = build.compile_library("site-packages/pkg/libservice.so.1", SERVICE)
    compile_extension(build, "pkg/backend", "service()", library)
    build.write_file("site-packages/pkg/__init__.py", source)
    library.unlink()
    assert (run_python(build, "import pkg").returncode == 0) == (severity == "warning")
    assert list_findings(audit_paths(build.dir)) == [f"{severity} missing-library"]


def test_an_absent_product_is_info_unless_a_package_lists_it(build):
    library = build.compile_library("elsewhere/libaccelerator.so.1", SERVICE)
    built = compile_extension(build, "pkg/backend", "service()", library, rpath=False)
    package = build.write_file("lib/python3/site-packages/pkg/__init__.py", "").parent
    backend = built.rename(package / built.name)
    build.write_file(package / "__init__.py", "def get_backend():\n    from . import backend\n")
    write_record(build, backend)
    assert list_findings(audit_paths(package)) == ["info missing-library"]
    write_record(build, backend, package / library.name)
    assert list_findings(audit_paths(package)) == ["warning missing-library"]


def test_a_library_that_the_package_always_opens_is_required(build):
    """Its missing library is on the list of optional products, which excuses nothing here."""
    runtime = build.compile_library("elsewhere/libimf.so", SERVICE)
    build.compile_library(
        "site-packages/pkg/libcore.so", "int f(void) { return service(); }", runtime, rpath=False
    )
    build.write_file(
        "site-packages/pkg/__init__.py",
        "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libcore.so'))\n",
    )
    assert "libimf.so: cannot open" in run_python(build, "import pkg").stderr
    assert list_findings(audit_paths(build.dir / "site-packages")) == ["error missing-library"]


def test_one_variant_must_load(build):
    build.write_file("site-packages/mpi4py/__init__.py", "")
    libraries = [build.compile_library(f"{n}/libmpi.so.{n}", SERVICE) for n in (998, 999)]
    variants = [
        compile_extension(build, "mpi4py/MPI", "service()", library, variant=variant)
        for library, variant in zip(libraries, (".mpich", ".openmpi"), strict=True)
    ]

    def count_loadable():
        codes = [f"import ctypes; ctypes.CDLL('{variant}')" for variant in variants]
        return sum(run_python(build, code).returncode == 0 for code in codes)

    libraries[0].unlink()
    assert (count_loadable(), list_findings(audit_paths(*variants))) == (
        1,
        ["info missing-library"],
    )
    libraries[1].unlink()
    assert (count_loadable(), list_findings(audit_paths(*variants))) == (
        0,
        ["error missing-library"] * 2,
    )


def test_a_vendored_library_is_audited_under_its_extension(build):
    base = build.compile_library("site-packages/pkg.libs/libbase.so.1", SERVICE)
    source = "int work(void) { return service(); }"
    middle = build.compile_library(
        "site-packages/pkg.libs/libmiddle.so.1", source, base, rpath=False
    )
    compile_extension(build, "pkg/core", "work()", middle, "-Wl,--disable-new-dtags")
    build.write_file("site-packages/pkg/__init__.py", "from . import core\n")
    assert run_python(build, "import pkg").returncode == 0
    assert "not found" in run_command("ldd", middle).stdout
    assert audit_paths(middle).recap["ok"] == 1
    base.unlink()
    assert list_findings(audit_paths(middle)) == ["error missing-library"]


@pytest.mark.parametrize("suffix", [".abi3t.so", ".abi3-x86_64-linux-gnu.so", ".so"])
def test_the_extension_names_of_python_3_15(build, suffix):
    compile_extension(build, "other", "0")  # for the interpreter link
    source = "void *PyModExport_core(void) { Py_GetVersion(); %s }"
    assert (
        audit_paths(build.compile_library(f"site-packages/core{suffix}", source % "")).recap["ok"]
        == 1
    )
    broken = build.compile_library(f"site-packages/core{suffix}", source % "absent();")
    assert [finding.symbols for finding in audit_paths(broken).findings] == [("absent",)]


@pytest.mark.parametrize(
    ("order", "works"), [("plain, shadowed", True), ("shadowed, plain", False)]
)
def test_a_library_that_is_already_relocated_cannot_be_interposed(build, order, works):
    source = "int inner(void) { return 0; } int service(void) { return inner(); }"
    library = build.compile_library("site-packages/pkg/libservice.so.1", source)
    conflict = build.compile_library("site-packages/pkg/libconflict.so.1", "int inner = 1;")
    compile_extension(build, "pkg/plain", "service()", library)
    shadowed = compile_extension(build, "pkg/shadowed", "service()", conflict, library)
    build.write_file("site-packages/pkg/__init__.py", f"from . import {order}\n")
    assert (run_python(build, "import pkg").returncode == 0) == works
    assert list_findings(audit_paths(shadowed)) == ([] if works else ["error symbol-interposed"])


@pytest.mark.parametrize(
    ("source", "severity"),
    [
        ("try:\n    from . import core\nexcept ImportError as e:\n    print(e)\n", "warning"),
        ("import ctypes, sys\nctypes.CDLL(sys.argv[0][2:])\nfrom . import core\n", "error"),
    ],
    ids=["optional", "after a computed load"],
)
def test_a_bundled_library_that_is_replaced_by_another_is_a_fault(build, source, severity):
    names = [f"queue_{number}" for number in range(4)]
    definitions = "".join(f"int {name}(void) {{ return 0; }}" for name in names)
    library = build.compile_library("lib/python3/site-packages/pkg.libs/libqueue.so.5", definitions)
    other = build.compile_library(library.with_name("libservice.so.1"), SERVICE)
    built = compile_extension(build, "pkg/core", " + ".join(f"{name}()" for name in names), library)
    package = build.write_file("site-packages/pkg/__init__.py", source).parent
    write_record(build, library.parent.parent / "pkg" / built.name)
    if severity == "error":  # a library that the computed load could be
        build.compile_library("site-packages/other/libqueue2.so", definitions)
    assert list_findings(audit_paths(package)) == []
    library.write_bytes(other.read_bytes())
    result = run_python(build, "import pkg")
    assert "undefined symbol: queue_" in result.stdout + result.stderr
    assert list_findings(audit_paths(package)) == [f"{severity} missing-symbol"]


@pytest.mark.parametrize(("call", "problems"), [("cbrt", []), ("absent", ["error missing-symbol"])])
def test_an_extension_for_an_absent_python_gets_its_runtime_libraries(build, call, problems):
    source = f"void PyInit_core(void) {{ PyErr_Occurred(); {call}(); }}"
    path = "site-packages/pkg/core.cpython-399-x86_64-linux-gnu.so"
    extension = build.compile_library(path, source, "-fno-builtin")
    build.write_file("site-packages/pkg/__init__.py", "from . import core\n")
    report = audit_paths(extension, env={"PATH": ""})
    assert (list_problems(report), report.recap["ok"]) == (problems, 0)


def test_a_computed_load_may_open_a_library_in_the_environments_lib(build):
    """As Netgen does with OpenCASCADE's wheel."""
    library = build.compile_library("lib/libservice.so.1", SERVICE)
    (build.dir / "lib/python3/site-packages").mkdir(parents=True)
    (build.dir / "site-packages").symlink_to("lib/python3/site-packages")
    extension = compile_extension(build, "pkg/core", "service()", library, rpath=False).resolve()
    source = "import ctypes, os\nctypes.CDLL(open(os.environ['LIST']).read())\nfrom . import core\n"
    build.write_file("site-packages/pkg/__init__.py", source)
    environment = {"LIST": build.write_file("list", str(library))}
    assert run_python(build, "import pkg", environment).returncode == 0
    report = audit_paths(extension)
    assert (list_findings(report), report.recap["skipped"]) == ([], 1)
    library.unlink()
    assert list_findings(audit_paths(extension)) == ["error missing-library"]
