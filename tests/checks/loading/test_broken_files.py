"""Programs and libraries in a walked directory that are empty files or dangling symlinks."""

import base64
import hashlib
import json
import os
import shutil
import sys

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command

MAIN = "int main(void) { return 7; }"
DLOPEN = "void *dlopen(); int main(int n, char **words) { return dlopen(words[1], 2) ? 7 : 1; }"
LIBRARIES = ["lib/libf.so.1", "lib/libf.so", "lib/site-packages/f.cpython-312-x86_64-linux-gnu.so"]


def create_symlink(build, name, destination):
    path = build.dir / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(destination)
    return path


@pytest.mark.parametrize("size", [0, 9000])
@pytest.mark.parametrize("name", ["bin/app", "libexec/deep/app", "app", *LIBRARIES])
def test_an_empty_or_zero_filled_file_is_an_error(build, name, size):
    loader = build.compile_program("loader", DLOPEN)
    path = (
        build.compile_library(name, "") if name in LIBRARIES else build.compile_program(name, MAIN)
    )
    command = [loader, path] if name in LIBRARIES else ["sh", "-c", path]
    original = path.read_bytes()
    path.write_bytes(bytes(size))
    assert run_command(*command).returncode != 7
    (finding,) = audit_paths(build.dir).findings
    assert (finding.rule, finding.severity) == ("damaged-file", "error")
    assert finding.targets == [str(path)]

    path.write_bytes(original)
    assert run_command(*command).returncode == 7
    assert list_problems(audit_paths(build.dir)) == []


@pytest.mark.parametrize("manager", ["conda", "pip"])
@pytest.mark.parametrize(("contents", "expected"), [(b"", []), (b"x", ["error damaged-file"])])
def test_an_executable_that_was_packaged_empty_is_no_error(build, manager, contents, expected):
    """Racket ships one as a template for its launchers."""
    build.compile_program("bin/app", MAIN)
    directory = "lib/python3.12/site-packages"
    build.compile_program(f"{directory}/app/starter", MAIN)
    build.write_file(f"{directory}/app/starter-sh", "").chmod(0o755)
    digest = hashlib.sha256(contents)
    if manager == "conda":
        paths = [
            {"_path": f"{directory}/app/starter-sh", "sha256": digest.hexdigest()},
            {"_path": f"{directory}/app/__init__.py", "sha256": hashlib.sha256().hexdigest()},
        ]
        build.write_file("conda-meta/app-1.json", json.dumps({"paths_data": {"paths": paths}}))
    else:
        encoded = base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")
        record = f"app/starter-sh,sha256={encoded},{len(contents)}\n"
        build.write_file(f"{directory}/app-1.dist-info/RECORD", record)
    assert list_findings(audit_paths(build.dir)) == expected


def test_a_symlink_that_was_unpacked_as_text_is_an_error(build):
    build.compile_library("lib/libf.so.1.0", "")
    path = build.write_file("lib/libf.so.1", "libf.so.1.0")
    assert run_command(build.compile_program("loader", DLOPEN), path).returncode == 1
    assert list_findings(audit_paths(build.dir)) == ["error damaged-file"]


def test_marker_files_and_links_to_data_are_ignored(build):
    build.compile_program("bin/app", MAIN)
    for name in ("bin/.keep", "bin/__init__.py", "lib/x.dist-info/REQUESTED", "share/disk.img"):
        build.write_file(name, "").chmod(0o755)
    for name in ("bin/STAMP", "lib/.libf.so.1.hmac", "lib/libf.so.1.lock"):
        build.write_file(name, "")
    build.write_file("var/lib/dpkg/alternatives/libf.so.1", "auto\n/usr/lib/libf.so.1\n")
    build.write_file("lib/libscript.so", "INPUT(libf.so.1)")
    for name in ("share/doc/COPYING", "lib/libf.a", "lib/src.zip", "bin/README.md", "lib/cmake"):
        create_symlink(build, name, "/absent/file")
    create_symlink(build, "lib/clang/14/lib", "../../llvm/lib")
    create_symlink(build, "lib32", "usr/lib32")
    report = audit_paths(build.dir)
    assert (report.findings, report.skipped, len(report.targets)) == ([], [], 1)


def test_links_into_a_removed_package_share_a_finding(build):
    build.compile_program("store/app/bin/app", MAIN)
    build.compile_library("store/app/lib/libf.so.1", "")
    build.compile_library("store/app/lib/libplugin.so", "")
    build.compile_program("store/app/libexec/helper", MAIN)
    names = ["bin/app", "lib/libf.so.1", "lib/libplugin.so", "libexec"]
    links = [create_symlink(build, f"view/{n}", build.dir / "store/app" / n) for n in names]
    (build.dir / "store/app").rename(build.dir / "moved")
    assert run_command("sh", "-c", links[0]).returncode == 127
    (finding,) = audit_paths(build.dir / "view").findings
    assert (finding.rule, finding.severity) == ("dangling-symlink", "error")
    assert finding.targets == list(map(str, links))
    assert f"restore {build.dir}/store/app," in finding.fix

    (build.dir / "moved").rename(build.dir / "store/app")
    assert run_command(links[0]).returncode == 7
    assert audit_paths(build.dir / "view").recap == {
        "ok": 4,
        "warning": 0,
        "failed": 0,
        "skipped": 0,
    }


def test_a_dangling_development_symlink_is_info(build):
    build.compile_program("bin/app", MAIN)
    create_symlink(build, "lib/libf.so", "libf.so.1")
    assert list_findings(audit_paths(build.dir)) == ["info dangling-symlink"]
    create_symlink(build, "lib/libf.so.1", "libf.so.1.0")
    assert list_problems(audit_paths(build.dir)) == ["error dangling-symlink"]


def test_an_absolute_link_in_an_unpacked_image_is_not_checked(build):
    build.compile_program("image/opt/absent/app", MAIN)
    create_symlink(build, "image/usr/bin/app", "/opt/absent/app")
    report = audit_paths(build.dir / "image")
    assert (report.findings, report.recap["skipped"]) == ([], 1)
    assert "--sysroot" in report.skipped[0].reason


def test_a_link_is_resolved_inside_the_sysroot(build):
    create_symlink(build, "image/usr/bin/app", "/usr/bin/true")
    assert list_findings(audit_paths("/usr/bin", sysroot=build.dir / "image")) == [
        "error dangling-symlink"
    ]


@pytest.mark.parametrize("mode", ["--symlinks", "--copies"])
def test_a_venv_whose_python_is_gone(build, mode):
    venv, base = build.dir / "venv", build.dir / "base/bin"
    assert run_command(sys.executable, "-m", "venv", "--without-pip", mode, venv).returncode == 0
    base.mkdir(parents=True)
    (venv / "pyvenv.cfg").write_text(f"home = {base}\n")
    if mode == "--symlinks":
        (base / "python").symlink_to(os.path.realpath(sys.executable))
        for link in (venv / "bin").iterdir():
            if link.is_symlink():
                link.unlink()
                link.symlink_to(base / "python")
    assert "error dangling-symlink" not in list_findings(audit_paths(venv))
    shutil.rmtree(base)
    (finding,) = [f for f in audit_paths(venv).findings if f.rule == "dangling-symlink"]
    assert (finding.severity, f"virtual environment {venv} " in finding.message) == ("error", True)
