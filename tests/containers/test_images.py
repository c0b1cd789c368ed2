"""Reading SquashFS and SIF files."""

import importlib.util
import os
import random
import struct
import sys

import pytest

import linkaudit
from linkaudit.containers.root import ContainerRoot
from linkaudit.elf.image import Source
from linkaudit.errors import UsageError
from linkaudit.loader.environment import Environment
from tests.support.build import audit_paths, list_findings, run_cli
from tests.support.components import require_component
from tests.support.containers import (
    LIBRARY_DIRECTORY,
    build_squashfs,
    create_image_tree,
    wrap_in_sif,
)

LEAF = "int leaf(void) { return 0; }"
MAIN = "int leaf(void); int main(void) { return leaf(); }"


@pytest.mark.parametrize(
    "options", ["-comp gzip", "-comp xz", "-comp zstd", "-comp lz4", "-noD -noI", "-no-fragments"]
)
def test_every_byte_range_equals_the_original(build, options):
    if "lz4" in options:
        require_component(importlib.util.find_spec("lz4"), "the lz4 package")
    generator = random.Random(0)
    contents = {
        "empty": b"",
        "tail-only": b"short",
        "whole-blocks": generator.randbytes(8192),
        "sparse": b"text" * 2000 + bytes(20000) + generator.randbytes(5000) + bytes(9000),
        os.fsdecode(b"latin-\xe9"): b"name",
    }
    (build.dir / "tree/data").mkdir(parents=True)
    for name, data in contents.items():
        (build.dir / "tree/data" / name).write_bytes(data)
    image = build_squashfs(build.dir / "tree", "-b", "4K", *options.split())
    root = ContainerRoot(str(image), Environment({}))
    assert root.list_names("/data") == sorted(contents)
    for name, data in contents.items():
        assert root.read_file(f"/data/{name}") == data
        with Source(root.get_host_path(f"/data/{name}")) as source:
            for _ in range(30):
                start, end = sorted(generator.randint(0, len(data)) for _ in range(2))
                assert source.read(start, end - start, "a range") == data[start:end]


def test_an_image_file_equals_its_directory_in_forked_workers(build):
    tree = create_image_tree(build.dir / "tree")
    leaf = build.compile_library("host/libleaf.so", LEAF)
    program = build.compile_program("tree/opt/app", MAIN, leaf, rpath=False)
    for index in range(150):
        (tree / f"opt/app{index}").write_bytes(program.read_bytes() + bytes([index]))
    expected = audit_paths("/", container=tree, jobs=1)
    report = audit_paths("/", container=build_squashfs(tree), jobs=2)
    assert list_findings(report) == ["error missing-library"]
    assert len(report.targets) == 155  # with glibc, sh and env, and nothing from the host's /tmp
    assert report.targets == expected.targets
    assert report.findings[0].details == expected.findings[0].details


@pytest.mark.parametrize("prefix", ["", "../" * 12])
@pytest.mark.parametrize("is_file", [False, True])
def test_a_symlink_does_not_leave_the_image(build, prefix, is_file):
    tree = create_image_tree(build.dir / "tree")
    (tree / LIBRARY_DIRECTORY / "libm.so.6").symlink_to(f"{prefix}/lib/x86_64-linux-gnu/libdl.so.2")
    build.compile_program("tree/opt/app", "int main(void) {}", "-lm")
    report = audit_paths("/opt/app", container=build_squashfs(tree) if is_file else tree)
    assert list_findings(report) == ["error missing-library"]


@pytest.fixture
def squashfs(build):
    build.compile_program("tree/opt/app", "int main(void) {}")
    return build_squashfs(build.dir / "tree", "-nopad").read_bytes()


def replace_bytes(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


BAD_IMAGES = {
    "truncated image: 20 bytes, expected at least 48": lambda data: data[:20],
    "truncated image: 500 bytes": lambda data: data[:500],
    "truncated image: 60 bytes": lambda data: wrap_in_sif(data)[:60],
    "truncated image: 900 bytes": lambda data: wrap_in_sif(data)[:900],
    "encrypted image": lambda data: wrap_in_sif(data, file_system=5),
    "unsupported image: its file system is not SquashFS": lambda data: wrap_in_sif(data, 2),
    "unsupported image: it has an overlay": lambda data: wrap_in_sif(data, role=4),
    "unsupported image: it has no primary system": lambda data: wrap_in_sif(data, role=3),
    "not a SIF or SquashFS image": lambda data: b"",
    "corrupt image: 1099511627776 descriptors": lambda data: replace_bytes(
        wrap_in_sif(data), 88, struct.pack("<Q", 1 << 40)
    ),
    "corrupt image: SquashFS fragment table too large": lambda data: replace_bytes(
        data, 16, b"\xff" * 4
    ),
    "corrupt image: Error -3 while decompressing": lambda data: replace_bytes(data, 96, b"junk"),
}


@pytest.mark.parametrize("cause", BAD_IMAGES)
def test_a_bad_image_gets_one_line(build, squashfs, cause):
    path = build.dir / "bad.sif"
    path.write_bytes(BAD_IMAGES[cause](squashfs))
    result = run_cli("--container", path, "/opt/app")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith(f"linkaudit: {path}: {cause}")


def test_an_absent_compressor_is_named(build, monkeypatch):
    build.write_file("tree/opt/app", "")
    image = build_squashfs(build.dir / "tree", "-comp", "lzo")
    monkeypatch.setitem(sys.modules, "lzo", None)
    with pytest.raises(UsageError, match="lzo compression needs `pip install python-lzo`"):
        linkaudit.check("/opt/app", container=image)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"container": "docker://debian"}, "not a local image"),
        ({"container": "/absent.sif"}, "/absent.sif: cannot open: No such file"),
        ({"container": "/usr", "sysroot": "/usr"}, "each name a root"),
        ({"container": "/usr", "binds": "/absent:/x"}, "--bind /absent:/x: no such file"),
        ({"container": "/usr", "binds": "/usr:x"}, "must be an absolute path"),
        ({"container": "/usr", "container_args": ["-o", "x.img"]}, "--overlay is not supported"),
        ({"container_args": "--nv"}, "needs --container"),
        ({"destdir": "/absent"}, "--destdir /absent: not a directory"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(UsageError, match=message):
        linkaudit.check("/bin/sh", **options)


def test_a_corrupt_block_stops_a_parallel_audit_with_one_line(build):
    program = build.compile_program("tree/opt/app", "int main(void) {}")
    for index in range(150):
        program.with_name(f"app{index}").write_bytes(program.read_bytes() + bytes([index]))
    image = build_squashfs(build.dir / "tree")
    image.write_bytes(replace_bytes(image.read_bytes(), 96, b"junk"))
    result = run_cli("--container", image, "/opt", "-j2")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert result.stderr.startswith(f"linkaudit: {image}: corrupt image")


def test_a_file_is_bound_into_a_sysroot_through_its_symlinks(build):
    tree = create_image_tree(build.dir / "tree")
    leaf = build.compile_library("host/libleaf.so", LEAF)
    program = build.compile_program("host/app", MAIN, leaf, rpath=False)
    assert run_cli("--sysroot", tree, program).returncode == 1
    assert run_cli("--sysroot", tree, "--bind", f"{leaf}:/lib/libleaf.so", program).returncode == 0
    config = build.write_file("config.yml", "bind: host/libleaf.so:/lib/libleaf.so\n")
    assert run_cli("--sysroot", tree, "--config-file", config, program).returncode == 0


def test_deps_and_explain_read_the_image(build):
    tree = create_image_tree(build.dir / "tree")
    build.compile_program("tree/usr/bin/app", "int main(void) {}", "-lm")
    image = build_squashfs(tree)
    assert "libm.so.6" in run_cli("deps", "--container", image, "app").stdout
    message = "app: error while loading shared libraries: libm.so.6: cannot open shared object file"
    log = build.write_file("log", message)
    output = run_cli("explain", log, "--target", "app", "--container", image).stdout
    assert "start the container with --bind" in output
