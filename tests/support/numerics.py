"""The real numerical libraries, by their own files.

conda-forge points `libgomp.so.1` at LLVM's run-time and `libgslcblas.so.0` at OpenBLAS, which
prevents the faults that these tests need.
"""

from tests.support.build import run_command
from tests.support.components import require_stack, require_tool


def find_real_library(pattern):
    return max(
        path for path in (require_stack("numerics") / "lib").glob(pattern) if not path.is_symlink()
    )


def create_symlink(build, pattern, name):
    """A link to a library, in a directory where its soname means that file."""
    path = build.dir / "links" / name
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(find_real_library(pattern))
    return path


def copy_with_soname(build, library, name):
    """A copy under another soname, as a wheel or a vendor ships one."""
    copy = build.dir / name
    copy.parent.mkdir(exist_ok=True)
    result = run_command(
        require_tool("patchelf"), "--set-soname", copy.name, "--output", copy, library
    )
    assert result.returncode == 0, result.stderr
    return copy
