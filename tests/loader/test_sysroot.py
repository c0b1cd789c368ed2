"""Auditing against a node image, checked with chroot."""

import os
import shutil

import pytest

import linkaudit
from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_component, require_tool

LEAF = "int leaf(void) { return 0; }"
MAIN = "int leaf(void); int main(void) { return leaf(); }"


@pytest.fixture
def image(build):
    """A root with only glibc, reached through absolute symlinks as in a real image."""
    top = build.dir / "image"
    for directory in ("lib/x86_64-linux-gnu", "lib64", "etc", "opt"):
        (top / directory).mkdir(parents=True)
    for name in ("libc.so.6", "ld-linux-x86-64.so.2"):
        shutil.copy(f"/lib/x86_64-linux-gnu/{name}", top / "lib/x86_64-linux-gnu")
    (top / "lib64/ld-linux-x86-64.so.2").symlink_to("/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2")
    return top


def run_in_chroot(image, *command):
    require_component(os.geteuid() == 0, "root, to chroot")
    return run_command(require_tool("chroot"), image, *command)


def test_a_library_of_the_login_node_is_missing_in_the_image(build, image):
    app = build.compile_program("image/opt/app", "int main(void) {}", "-lm")
    assert list_findings(audit_paths(app)) == []
    assert "libm.so.6" in run_in_chroot(image, "/opt/app").stderr
    assert list_findings(audit_paths(app, sysroot=image)) == ["error missing-library"]
    assert list_findings(audit_paths("/opt/app", sysroot=image)) == ["error missing-library"]


@pytest.mark.parametrize("up", ["", "../../../../../../../../../.."])
def test_symlinks_stay_inside(build, image, up):
    outside = build.compile_library("host/libleaf.so", LEAF)
    (image / "lib/x86_64-linux-gnu/libleaf.so").symlink_to(f"{up}{outside}")
    app = build.compile_program("image/opt/app", MAIN, outside, rpath=False)
    assert run_in_chroot(image, "/opt/app").returncode == 127
    assert list_findings(audit_paths(app, sysroot=image)) == ["error missing-library"]


def test_a_bound_directory_is_visible(build, image):
    leaf = build.compile_library("shared/libleaf.so", LEAF)
    app = build.compile_program("image/opt/app", MAIN, leaf)
    assert list_findings(audit_paths(app, sysroot=image)) == ["error missing-library"]
    assert list_findings(audit_paths(app, sysroot=image, binds=[leaf.parent])) == []


@pytest.mark.parametrize("cache_format", ["new", "compat", "old"])
def test_the_images_own_cache_and_preload_file(build, image, cache_format):
    leaf = build.compile_library("image/opt/lib/libleaf.so.1", LEAF)
    build.compile_library("image/opt/libwatch.so", "")
    app = build.compile_program("image/opt/app", MAIN, leaf, rpath=False)
    (image / "etc/ld.so.conf").write_text("/opt/lib\n")
    (image / "etc/ld.so.preload").write_text("/opt/libwatch.so # monitoring\n")
    require_component(os.geteuid() == 0, "root, for ldconfig -r")
    run_command(require_tool("ldconfig"), "-r", image, "-c", cache_format)
    assert run_in_chroot(image, "/opt/app").returncode == 0
    rows = linkaudit.dependencies(app, sysroot=image, env={})
    assert [(row.path, row.found_by) for row in rows[1:3]] == [
        ("/opt/libwatch.so", "preload"),
        ("/opt/lib/libleaf.so.1", "ld.so.cache"),
    ]


def test_a_cache_of_the_other_byte_order_is_ignored(build, image):
    leaf = build.compile_library("image/opt/lib/libleaf.so.1", LEAF)
    app = build.compile_program("image/opt/app", MAIN, leaf, rpath=False)
    require_component(os.geteuid() == 0, "root, for ldconfig -r")
    run_command(require_tool("ldconfig"), "-r", image, "/opt/lib")
    assert list_findings(audit_paths(app, sysroot=image)) == []
    data = (cache := image / "etc/ld.so.cache").read_bytes()
    cache.write_bytes(data[:28] + b"\3" + data[29:])
    assert run_in_chroot(image, "/opt/app").returncode == 127
    assert list_findings(audit_paths(app, sysroot=image)) == ["error missing-library"]


@pytest.mark.parametrize("directory", [".", "gconv"])
def test_a_library_beside_or_below_another_glibc_is_skipped(build, image, directory):
    library = build.compile_library(f"image/lib/x86_64-linux-gnu/{directory}/libleaf.so", LEAF)
    assert "use --sysroot" in audit_paths(library).skipped[0].reason
    assert audit_paths(library, sysroot=image).recap["ok"] == 1


def test_a_foreign_program_without_its_root_is_skipped(build):
    app = build.compile_program("app", "int main(void) {}", cc="aarch64-linux-gnu-gcc")
    assert "use --sysroot" in audit_paths(app).skipped[0].reason
    report = audit_paths(app, sysroot="/usr/aarch64-linux-gnu")
    assert (list_findings(report), report.recap["ok"]) == ([], 1)
