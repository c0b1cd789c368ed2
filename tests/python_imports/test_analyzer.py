"""Small packages are analyzed, then really imported, and the two results are compared."""

import itertools
import pkgutil
import re
import sysconfig
import textwrap
import warnings

import pytest

from linkaudit.loader.files import Files
from linkaudit.loader.root import Root
from linkaudit.python_imports.analyzer import ImportAnalyzer
from linkaudit.python_imports.finder import ModuleFinder
from linkaudit.python_imports.names import parse_extension_name
from linkaudit.python_imports.records import Usage
from tests.support.plugins import compile_extension, run_python

HEADER = "import ctypes, os, sys\nHERE = os.path.dirname(__file__)\n"


def create_analyzer():
    return ImportAnalyzer(Files(Root()))


def analyze_file(path):
    return create_analyzer().get_import_order(str(path))


def write_sources(build, sources):
    for name, text in sources.items():
        build.write_file(f"site-packages/{name}", textwrap.dedent(text))


def build_library(build, name):
    return build.compile_library(f"site-packages/{name}", "int provide(void) { return 0; }")


def list_real_loads(build, code):
    """The files of site-packages that `code` passes to dlopen, in order."""
    result = run_python(build, code, env={"LD_DEBUG": "files"})
    assert result.returncode == 0, result.stderr[-2000:]
    paths = re.findall(r"file=(\S+) \[0\];  dynamically loaded by", result.stderr)
    return [path for path in paths if path.startswith(str(build.dir))]


def assert_real_order(build, path, code):
    real_loads, order = list_real_loads(build, code), analyze_file(path)
    assert [load.path for load in order.loads] == real_loads[: real_loads.index(str(path))]
    assert order.is_complete
    return order


def test_only_earlier_extensions_count(build):
    paths = [
        compile_extension(build, f"pkg/{name}", "0") for name in ("_first", "sub/_second", "_third")
    ]
    write_sources(
        build,
        {
            "pkg/__init__.py": """
                import sys, typing
                if typing.TYPE_CHECKING or sys.platform == "win32":
                    from . import _third
                def load_later():
                    from . import _third
                from . import _first
                from .sub import *
                import pkg._third
            """,
            "pkg/sub/__init__.py": "import pkg\n__all__ = ['_second']",
        },
    )
    orders = [assert_real_order(build, path, "import pkg") for path in paths]
    assert [len(order.loads) for order in orders] == [0, 1, 2]
    assert {order.usage for order in orders} == {Usage.REQUIRED}
    assert orders[1].loads[0].source == f"{build.dir}/site-packages/pkg/__init__.py:7"


PRELOADS = {
    "function": """
        def load_dependencies():
            name = "libdep" + (".dylib" if sys.platform == "darwin" else ".so")
            try:
                ctypes.CDLL(os.path.join(HERE, "lib", name), mode=ctypes.RTLD_GLOBAL)
            except OSError as error:
                raise ImportError(name) from error
        load_dependencies()
    """,
    "glob": """
        from pathlib import Path
        for path in sorted((Path(__file__).parent / "lib").glob("*.so")):
            ctypes.CDLL(str(path), os.RTLD_GLOBAL)
    """,
    "lazy attribute": """
        class Wrapper:
            def __init__(self):
                self.functions = {}
            def __getattr__(self, name):
                try:
                    return self.functions[name]
                except KeyError:
                    pass
                return getattr(ctypes.CDLL(f"{HERE}/lib/libdep.so", ctypes.RTLD_GLOBAL), name)
        Wrapper().provide()
    """,
    "candidates": """
        candidates = [os.path.join(d, "lib", "libdep.so") for d in (HERE, sys.base_prefix)]
        library = None
        for path in [path for path in candidates if os.path.exists(path)]:
            try:
                library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
                break
            except OSError:
                continue
        if library is None:
            raise ImportError("libdep.so")
    """,
    "unknown directory": """
        import json
        ctypes.CDLL(os.path.join(json.loads(json.dumps(HERE)), "lib/libdep.so"), os.RTLD_GLOBAL)
    """,
}


@pytest.mark.parametrize("style", PRELOADS)
def test_library_opened_by_ctypes_is_a_required_preload(build, style):
    library, path = (
        build_library(build, "pkg/lib/libdep.so"),
        compile_extension(build, "pkg/_e", "provide()"),
    )
    source = HEADER + textwrap.dedent(PRELOADS[style]) + "from . import _e"
    write_sources(build, {"pkg/__init__.py": source})
    order = assert_real_order(build, path, "import pkg")
    assert [(load.path, load.is_global) for load in order.loads] == [(str(library), True)]
    assert analyze_file(library).usage is Usage.REQUIRED
    library.write_bytes(b"")
    assert run_python(build, "import pkg").returncode == 1


@pytest.mark.parametrize("needs_retry", [False, True])
def test_handler_preloads_dependencies_and_retries(build, needs_retry):
    dependencies = [build_library(build, "vendor/blas/lib/libblas9.so.1")] if needs_retry else []
    library = build.compile_library(
        "site-packages/pkg/lib/libdeps.so", "", *dependencies, rpath=False
    )
    path = compile_extension(build, "pkg/_e", "0")
    source = """
        import glob
        def preload_library(directory, pattern):
            library_path = None
            for entry in sys.path:
                matches = glob.glob(os.path.join(os.path.abspath(entry), directory, pattern))
                if matches and not library_path:
                    library_path = matches[0]
                if library_path:
                    break
            if not library_path:
                raise ValueError(pattern)
            ctypes.CDLL(library_path)
        def load_dependencies():
            path = os.path.join(HERE, "lib", "libdeps.so")
            try:
                ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL)
            except OSError as error:
                patterns = {"vendor/blas/lib": "libblas9.so.*[0-9]"}
                if not [p for p in patterns.values() if p.split(".")[0] in error.args[0]]:
                    raise error
                for directory, pattern in patterns.items():
                    preload_library(directory, pattern)
                ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL)
        load_dependencies()
        from pkg._e import *
    """
    write_sources(build, {"pkg/__init__.py": HEADER + textwrap.dedent(source)})
    expected = [str(file) for file in (*dependencies, library)]
    assert list_real_loads(build, "import pkg")[-len(expected) - 1 : -1] == expected
    order = analyze_file(path)
    assert [load.path for load in order.loads] == expected
    assert order.is_complete
    assert analyze_file(library).usage is Usage.REQUIRED


def test_library_of_another_package_is_a_preload(build):
    library, path = build_library(build, "dep/libdep.so"), compile_extension(build, "pkg/_e", "0")
    write_sources(
        build,
        {
            "dep/__init__.py": HEADER + "def load_library(): ctypes.CDLL(HERE + '/libdep.so')",
            "pkg/__init__.py": """
                try:
                    import dep
                except ModuleNotFoundError:
                    pass
                else:
                    dep.load_library()
                from . import _e
            """,
        },
    )
    order = assert_real_order(build, path, "import pkg")
    assert [(load.path, load.is_global) for load in order.loads] == [(str(library), False)]


def test_cuda_pathfinder_opens_the_library_of_a_wheel(build):
    library = build_library(build, "nvidia/cufft/lib/libcufft.so.11")
    path = compile_extension(build, "pkg/_e", "provide()")
    write_sources(
        build,
        {
            "cuda/pathfinder/load.py": f"""
                import ctypes, json
                def load_nvidia_dynamic_lib(name):
                    ctypes.CDLL(json.loads('{{"cufft": "{library}"}}')[name], ctypes.RTLD_GLOBAL)
            """,
            "pkg/__init__.py": """
                from cuda.pathfinder.load import load_nvidia_dynamic_lib
                load_nvidia_dynamic_lib("cufft")
                from . import _e
            """,
        },
    )
    assert assert_real_order(build, path, "import pkg").loads[0].is_global


def test_setdlopenflags_sets_the_mode(build):
    source = "int provide(void) { return 0; }"
    first = compile_extension(
        build, "pkg/_first", "0", build.write_file("provide.c", source).as_posix()
    )
    second = compile_extension(build, "pkg/_second", "provide()")
    source = """
        flags = sys.getdlopenflags()
        sys.setdlopenflags(flags | os.RTLD_GLOBAL)
        from . import _first
        sys.setdlopenflags(flags)
        from . import _second
    """
    write_sources(build, {"pkg/__init__.py": HEADER + textwrap.dedent(source)})
    order = assert_real_order(build, second, "import pkg")
    assert order.loads[0].is_global
    assert not order.is_global
    assert analyze_file(first).is_global


def test_find_library_gives_a_soname(build):
    path = compile_extension(build, "pkg/_e", "0")
    source = "import ctypes.util\nNAME = ctypes.util.find_library('m')\nctypes.CDLL(NAME)\n"
    write_sources(build, {"pkg/__init__.py": source + "from . import _e"})
    order = analyze_file(path)
    expected = run_python(build, "import pkg; print(pkg.NAME)").stdout.split()
    assert [load.path for load in order.loads] == expected
    assert order.is_complete


def test_computed_load_affects_only_later_files(build):
    first, second = (
        compile_extension(build, "pkg/_first", "0"),
        compile_extension(build, "pkg/_second", "0"),
    )
    source = "import ctypes\nfrom . import _first\nctypes.CDLL(input())\nfrom . import _second"
    write_sources(build, {"pkg/__init__.py": source})
    assert analyze_file(first).is_complete
    order = analyze_file(second)
    assert not order.is_complete
    assert order.computed_loads == (f"{build.dir}/site-packages/pkg/__init__.py:3",)


def test_a_package_may_import_every_module_that_pkgutil_lists(build):
    paths = [compile_extension(build, f"pkg/_{name}", "0") for name in "abc"]
    source = """import importlib, pkgutil
for name in [name for _, name, _ in pkgutil.iter_modules(__path__, "pkg.") if name != "pkg._b"]:
    importlib.import_module(name)"""
    write_sources(build, {"pkg/__init__.py": source, "pkg/sub/__init__.py": "", "pkg/a.txt": ""})
    assert [load.path for load in analyze_file(paths[2]).loads] == [str(paths[0])]
    directories = [str(paths[0].parent)]
    expected = [(module.name, module.ispkg) for module in pkgutil.iter_modules(directories)]
    assert list(ModuleFinder(Root(), (), "").list_modules(directories).items()) == expected


def test_importer_outside_init_supplies_the_preloads(build):
    library, path = (
        build_library(build, "pkg/libdep.so"),
        compile_extension(build, "pkg/_e", "provide()"),
    )
    source = HEADER + "ctypes.CDLL(HERE + '/libdep.so', os.RTLD_GLOBAL)\nfrom . import _e"
    write_sources(build, {"pkg/__init__.py": "", "pkg/api.py": source})
    order = assert_real_order(build, path, "import pkg.api")
    assert [load.path for load in order.loads] == [str(library)]
    assert order.usage is Usage.REQUIRED


def test_imports_of_a_compiled_module_do_not_precede_each_other(build):
    call = " || ".join(
        f'(PyImport_ImportModule("{name}"), PyCapsule_Import("{name}._C_API", 0), PyErr_Clear(), 0)'
        for name in ("pkg._b", "pkg._a")
    )
    importer = compile_extension(build, "pkg/_main", f"({call})")
    first, second = compile_extension(build, "pkg/_b", "0"), compile_extension(build, "pkg/_a", "0")
    last = compile_extension(build, "pkg/_last", "0")
    write_sources(build, {"pkg/__init__.py": "from . import _main, _last, _a, _b"})
    real_loads = list_real_loads(build, "import pkg")
    assert real_loads == [str(path) for path in (importer, first, second, last)]
    for path in (first, second):
        assert [load.path for load in analyze_file(path).loads] == [str(importer)]
    assert {load.path for load in analyze_file(last).loads} == set(real_loads[:3])


IMPORT = "from . import _e"


@pytest.mark.parametrize(
    "source",
    [
        IMPORT,
        f"try: {IMPORT}\nexcept ImportError: pass",
        f"try: {IMPORT}\nexcept ImportError as error: raise RuntimeError from error",
        f"try: {IMPORT}\nexcept ModuleNotFoundError: pass",
        f"try: {IMPORT}\nexcept KeyError: pass",
        f"try: {IMPORT}\nexcept ImportError: pass\n{IMPORT}",
        f"from contextlib import suppress\nwith suppress(ImportError): {IMPORT}",
        f"def load(): {IMPORT}",
        f"def load(): {IMPORT}\nload()",
        f"def load(): {IMPORT}\ntry: load()\nexcept Exception: pass",
        f"import time\nif time.time() < 0: {IMPORT}",
        f"import sys\nif sys.platform.startswith('linux'): {IMPORT}",
        f"if 'undefined' in globals(): {IMPORT}",
        "import importlib\nimportlib.import_module('._e', __name__)",
    ],
)
def test_extension_is_required_if_its_failure_breaks_the_import(build, source):
    path = compile_extension(build, "pkg/_e", "undefined_function()")
    write_sources(build, {"pkg/__init__.py": source})
    is_broken = "undefined_function" in run_python(build, "import pkg").stderr
    assert analyze_file(path).usage is (Usage.REQUIRED if is_broken else Usage.OPTIONAL)


def test_usage_of_files_that_init_does_not_load(build):
    expected = {
        compile_extension(build, "top", "0"): Usage.REQUIRED,
        compile_extension(build, "pkg/public", "0"): Usage.REQUIRED,
        compile_extension(build, "pkg/stubbed", "0"): Usage.REQUIRED,
        compile_extension(build, "pkg/backend", "0"): Usage.OPTIONAL,
        compile_extension(build, "pkg/_private", "0"): Usage.OPTIONAL,
        build_library(build, "pkg/liblazy.so"): Usage.OPTIONAL,
        build_library(build, "pkg/libunused.so"): Usage.UNREFERENCED,
    }
    source = """
        def select_backend():
            from . import backend, stubbed
            return ctypes.CDLL(HERE + "/liblazy.so")
    """
    sources = {"pkg/__init__.py": HEADER + textwrap.dedent(source), "pkg/stubbed.pyi": ""}
    write_sources(build, sources | {"pkg/tests/test_private.py": "from pkg import _private"})
    assert {path: analyze_file(path).usage for path in expected} == expected


def test_results_do_not_depend_on_the_order_of_calls(build):
    paths = [
        str(compile_extension(build, f"pkg/{name}", "0")) for name in ("_a", "_b", "_c", "sub/_d")
    ]
    write_sources(
        build,
        {
            "pkg/__init__.py": "from . import _a\ntry: from . import _b\nexcept ImportError: pass",
            "pkg/sub/api.py": "from .. import _c",
            "pkg/sub/__init__.py": "from . import api, _d",
        },
    )
    expected = {path: analyze_file(path) for path in paths}
    for permutation in itertools.permutations(paths):
        analyzer = create_analyzer()
        assert {path: analyzer.get_import_order(path) for path in permutation} == expected


@pytest.mark.parametrize(
    ("source", "is_complete"),
    [
        pytest.param(b"# coding: latin-1\nname = '\xe9'", True, id="latin-1"),
        pytest.param(b"\xef\xbb\xbfname = 1\r\n", True, id="BOM and CRLF"),
        pytest.param(b"pattern = '\\d'\nassert (1, 2)", True, id="SyntaxWarning"),
        pytest.param(b"import pkg, pkg.module", True, id="import cycle"),
        pytest.param(b"def f(): f()\nf()", True, id="recursion"),
        pytest.param(b"def f():\n    print 'old'\n", True, id="unused Python 2 function"),
        pytest.param(b"x = 'a'\n" + b"x = x + x\n" * 80, True, id="exponential string"),
        pytest.param(b"raise SystemExit(open('executed', 'w'))", True, id="side effect"),
        pytest.param(b"globals()[1] = 2\nfrom .module import *", True, id="integer name"),
        pytest.param(b"import ctypes\nctypes.CDLL('/a\\0/\\ud800')", False, id="invalid path"),
        pytest.param(b"print 'old'", False, id="Python 2"),
        pytest.param(b"name = '\xe9'", False, id="invalid UTF-8"),
        pytest.param(b"# coding: rot13\n", False, id="no text encoding"),
        pytest.param(b"x = 1\0", False, id="NUL"),
        pytest.param(b"x = " + b"(" * 5000 + b")" * 5000, False, id="nested"),
        pytest.param(b"print(1)\n" * 200_000, False, id="huge"),
    ],
)
def test_unusual_source_is_incomplete_at_worst(build, monkeypatch, source, is_complete):
    monkeypatch.chdir(build.dir)
    path = compile_extension(build, "pkg/_e", "0")
    write_sources(build, {"pkg/__init__.py": "from . import module, _e"})
    path.with_name("module.py").write_bytes(source)
    with warnings.catch_warnings(record=True, action="always") as caught:
        order = analyze_file(path)
    assert (order.is_complete, order.usage, caught) == (is_complete, Usage.REQUIRED, [])
    assert not (build.dir / "executed").exists()


def test_file_outside_a_package_has_no_order(build):
    assert analyze_file(build.compile_library("lib/libx.so", "int x;")) is None


def test_variants_are_builds_of_one_module_for_one_python(build):
    path, suffix = compile_extension(build, "pkg/MPI", "0"), sysconfig.get_config_var("EXT_SUFFIX")
    variants = [path.with_name(f"MPI.{name}{suffix}") for name in ("mpich", "openmpi")]
    for copy in (*variants, path.with_name("MPI.cpython-38-x86_64-linux-gnu.so")):
        copy.write_bytes(path.read_bytes())
    path.unlink()
    other = str(compile_extension(build, "pkg/MPIX", "0"))
    assert create_analyzer().find_variants(str(variants[1])) == list(map(str, variants))
    assert create_analyzer().find_variants(other) == [other]


def test_requirements_are_the_unconditional_ones(build):
    path = compile_extension(build, "pkg/_e", "0")
    requirements = ["Nvidia_cuFFT>=1", "tbb; extra == 'all'", "colorama; os_name == 'nt'", "!"]
    write_sources(
        build,
        {
            "other-1.dist-info/RECORD": f"pkg/{path.name},sha256=0,1\n",
            "other-1.dist-info/METADATA": "".join(f"Requires-Dist: {r}\n" for r in requirements),
        },
    )
    assert create_analyzer().get_requirements(str(path)) == ["nvidia-cufft"]


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("x.cpython-312-x86_64-linux-gnu.so", ("x", "3.12")),
        ("x.cpython-314t-aarch64-linux-gnu.so", ("x", "3.14t")),
        ("x.cpython-36m-x86_64-linux-gnu.so", ("x", "3.6")),
        ("x.abi3.so", ("x", "")),
        ("x.abi3t.so", ("x", "")),
        ("x.abi3-x86_64-linux-gnu.so", ("x", "")),
        ("MPI.mpich.abi3.so", ("MPI", "")),
        ("x.so", ("x", "")),
        ("libx.so.1", None),
        ("libx-1a2b.so", None),
    ],
)
def test_parse_extension_name(file_name, expected):
    assert parse_extension_name(file_name) == expected
