"""Imports that fail although every ELF file resolves, in a program and in a walked environment."""

import sys
import sysconfig

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_stack
from tests.support.plugins import compile_extension
from tests.support.python import create_venv

SERVICE = "int service(void) { return 0; }"
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")


@pytest.fixture
def python(build):
    return create_venv(build)


def write_script(build, python, source):
    script = build.write_file("run.py", f"#!{python}\n{source}\n")
    script.chmod(0o755)
    return script


@pytest.mark.parametrize("first_line", ["#!{python}", "#!/usr/bin/env python3", "# no interpreter"])
def test_a_script_is_audited_with_only_what_it_imports(build, python, first_line):
    library = build.compile_library("lib/libservice.so.1", SERVICE)
    for name in ("required", "optional", "unused"):
        compile_extension(build, name, "service()", library, rpath=False)
    env = {"PATH": f"{python.parent}:/usr/bin:/bin"}
    sources = {
        "import json": [],
        "import required": ["error missing-library"],
        "try:\n    import optional\nexcept ImportError:\n    pass": ["warning missing-library"],
    }
    for source, expected in sources.items():
        script = build.write_file("run.py", f"{first_line.format(python=python)}\n{source}\n")
        assert bool(run_command(python, script).returncode) == ("required" in source)
        assert list_problems(audit_paths(script, env=env)) == expected
        report = audit_paths(script, env=env | {"LD_LIBRARY_PATH": library.parent})
        assert (list_problems(report), report.recap["skipped"]) == ([], 0)


@pytest.mark.parametrize(("order", "works"), [("new, old", True), ("old, new", False)])
def test_the_order_of_imports_decides_which_library_serves(build, python, order, works):
    old = build.compile_library("old/libservice.so.1", SERVICE)
    new = build.compile_library("new/libservice.so.1", SERVICE + SERVICE.replace("ser", "newser"))
    compile_extension(build, "old", "service()", old)
    compile_extension(build, "new", "newservice()", new)
    build.write_file("site-packages/app.py", f"def main():\n    import {order}\n")
    entry_point = (
        "import sys\nfrom app import main\nif __name__ == '__main__':\n    sys.exit(main())"
    )
    script = write_script(build, python, entry_point)
    assert (run_command(script).returncode == 0) == works
    assert list_problems(audit_paths(script)) == ([] if works else ["error missing-symbol"])


def test_a_real_numpy_for_another_python_comes_first(build):
    (directory,) = require_stack("dakota").glob("lib/python3.10/site-packages")
    script = write_script(build, require_stack("scipy") / "bin/python", "import numpy")
    env = {"PYTHONPATH": directory, "PYTHONDONTWRITEBYTECODE": "1"}
    assert "numpy.core._multiarray_umath" in run_command(script, env=env).stderr
    report = audit_paths(script, env=env)
    assert list_problems(report) == ["error python-version-mismatch"]
    assert report.findings[0].message == f"numpy in {directory} is built for Python 3.10, not 3.12"
    assert report.findings[0].fix.startswith(f"remove {directory} from PYTHONPATH")
    del env["PYTHONPATH"]
    assert run_command(script, env=env).returncode == 0
    assert list_problems(audit_paths(script, env=env)) == []


@pytest.mark.parametrize(
    ("source", "works"),
    [
        ("from . import core", False),
        ("import pkg.core", False),
        ("try:\n    from . import core\nexcept ImportError:\n    core = None", True),
    ],
)
def test_an_extension_for_another_python(build, python, source, works):
    extension = compile_extension(build, "pkg/core", "0")
    build.write_file("site-packages/pkg/__init__.py", source)
    script = write_script(build, python, "import pkg")
    assert list_findings(audit_paths(script)) == []
    extension.rename(extension.with_name("core.cpython-39-x86_64-linux-gnu.so"))
    assert (run_command(script).returncode == 0) == works
    assert list_findings(audit_paths(script)) == (
        [] if works else ["error python-version-mismatch"]
    )


@pytest.mark.parametrize(
    ("source", "works"),
    [
        ("CDLL(find_library('service')).service", False),
        ("NAME = 'libservice.so'\ncdll.LoadLibrary(NAME)", False),
        ("if not find_library('service'):\n    raise ImportError('no service')", False),
        (
            "def load():\n    for name in ('libservice.so.2', 'libservice.so'):\n"
            "        try:\n            return CDLL(name)\n"
            "        except OSError:\n            pass\n    raise ImportError\nload()",
            False,
        ),
        ("try:\n    CDLL('libservice.so')\nexcept OSError:\n    pass", True),
        ("try:\n    CDLL('libservice.so')\nexcept OSError:\n    CDLL('libm.so.6')", True),
        ("CDLL(find_library('service') or find_library('m'))", True),
        ("def later():\n    CDLL('libservice.so')", True),
        ("import sys\nif sys.platform == 'darwin':\n    CDLL('libservice.so')", True),
        ("CDLL(find_library('service')).strlen", True),
        (
            "def load():\n    if not find_library('service'):\n        raise RuntimeError\n"
            "try:\n    load()\nexcept RuntimeError:\n    pass",
            True,
        ),
    ],
)
def test_a_ctypes_library_that_is_not_found(build, python, source, works):
    library = build.compile_library("lib/libservice.so", SERVICE)
    imports = "from ctypes import CDLL, cdll\nfrom ctypes.util import find_library\n"
    build.write_file("site-packages/pkg/__init__.py", "from . import native")
    build.write_file("site-packages/pkg/native.py", imports + source)
    script = write_script(build, python, "import pkg")
    env = {"LD_LIBRARY_PATH": library.parent}
    assert (run_command(script).returncode == 0) == works
    assert run_command(script, env=env).returncode == 0
    for target in (script, build.dir / "venv"):
        expected = [] if works else ["error python-library-missing"]
        assert list_findings(audit_paths(target)) == expected
        assert list_findings(audit_paths(target, env=env)) == []


def test_a_library_that_only_a_later_call_needs_is_a_warning(build, python):
    build.write_file(
        "site-packages/pkg.py",
        "import ctypes, ctypes.util\nnative = ctypes.CDLL(ctypes.util.find_library('service'))\n"
        "def call():\n    return native.service()",
    )
    assert run_command(python, "-c", "import pkg").returncode == 0
    assert list_findings(audit_paths(build.dir / "venv")) == ["warning python-library-missing"]
    script = write_script(build, python, "import pkg\npkg.call()")
    assert "undefined symbol: service" in run_command(script).stderr
    assert list_findings(audit_paths(script)) == ["error python-library-missing"]


def test_a_ctypes_driver_that_is_absent_is_info(build, python):
    build.write_file("site-packages/gpu.py", "import ctypes\nctypes.CDLL('libnvidia-test.so.1')")
    assert list_findings(audit_paths(build.dir / "venv")) == ["info python-library-missing"]


@pytest.mark.parametrize(
    ("file_name", "works"), [(f"core{SUFFIX}", False), ("libdata.so", False), ("libextra.so", True)]
)
def test_a_library_that_record_lists_is_gone(build, python, file_name, works):
    compile_extension(build, "pkg/core", "0")
    for name in ("libdata.so", "libextra.so"):
        build.compile_library(f"site-packages/pkg/{name}", SERVICE)
    build.write_file(
        "site-packages/pkg/__init__.py",
        "import ctypes, os\nfrom . import core\n"
        "ctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libdata.so'))",
    )
    rows = [f"pkg/{name},sha256=x,1\n" for name in (f"core{SUFFIX}", "libdata.so", "libextra.so")]
    build.write_file("site-packages/pkg-1.0.dist-info/RECORD", "".join(rows))
    script, venv = write_script(build, python, "import pkg"), build.dir / "venv"
    assert (run_command(script).returncode, list_findings(audit_paths(script, venv))) == (0, [])
    (build.dir / "site-packages/pkg" / file_name).unlink()
    assert (run_command(script).returncode == 0) == works
    assert list_findings(audit_paths(script)) == ([] if works else ["error python-file-missing"])
    report = audit_paths(venv)
    assert list_findings(report) == [f"{'warning' if works else 'error'} python-file-missing"]
    assert report.findings[0].fix.endswith("--force-reinstall --no-deps pkg==1.0")


@pytest.mark.parametrize("other_file", ["pkg-1.0.dist-info/INSTALLER", "pkg-2.0.dist-info/RECORD"])
def test_a_record_that_is_not_maintained_is_ignored(build, python, other_file):
    build.write_file("site-packages/pkg-1.0.dist-info/RECORD", "pkg/libgone.so,,\n")
    build.write_file(f"site-packages/{other_file}", "conda\n")
    assert list_findings(audit_paths(build.dir / "venv")) == []


def test_a_record_may_list_a_build_for_another_python(build, python):
    extension = compile_extension(build, "pkg/core", "0")
    build.write_file("site-packages/pkg/__init__.py", "")
    rows = f"pkg/core.cpython-36m-x86_64-linux-gnu.so,,\npkg/core{SUFFIX},,\n"
    build.write_file("site-packages/pkg-1.0.dist-info/RECORD", rows)
    assert list_findings(audit_paths(build.dir / "venv")) == []
    extension.unlink()
    assert list_findings(audit_paths(build.dir / "venv")) == ["warning python-file-missing"]


def test_a_script_with_a_missing_module_is_not_ok(build):
    report = audit_paths(write_script(build, sys.executable, "import absent_module"))
    assert (report.recap["ok"], report.findings) == (0, [])
    assert "absent_module" in report.skipped[0].reason
