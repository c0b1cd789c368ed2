"""Damaged files give a one-line cause: never a traceback, a hang or a pass."""

import os
import struct

import pytest

import linkaudit
from linkaudit.elf.contents import read_chunks
from linkaudit.elf.errors import DamagedError
from linkaudit.elf.file import DT_STRSZ, read_elf
from linkaudit.elf.hashes import DT_GNU_HASH
from linkaudit.elf.image import PT_DYNAMIC, PT_LOAD, PT_NOTE
from linkaudit.elf.relocations import DT_RELA, DT_RELAENT
from linkaudit.elf.versions import DT_VERDEF, DT_VERNEED
from tests.support.build import audit_paths, list_findings, run_cli, run_command

HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); }'


def patch_file(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)


def find_tag_value_offset(path, tag):
    file = read_elf(str(path))
    return file.find_segment(PT_DYNAMIC).offset + 16 * list(file.tags).index(tag) + 8


def get_failure_cause(path):
    report = linkaudit.check(path, env={})
    (failure,) = report.failures
    assert (failure.path, report.exit_status(), report.recap["ok"]) == (str(path), 2, 0)
    return failure.cause


def test_every_truncation_is_noticed(build):
    app = build.compile_program("app", HELLO)
    original = app.read_bytes()
    for size in [*range(4, 200, 7), *range(200, len(original), 499), len(original) - 1]:
        app.write_bytes(original[:size])
        assert "truncated" in get_failure_cause(app), size


def test_the_command_prints_one_line_and_audits_the_rest(build):
    good, bad = build.compile_program("good", HELLO), build.compile_program("bad", HELLO)
    os.truncate(bad, 1000)
    result = run_cli(bad, good)
    assert result.returncode == 2
    assert result.stderr.startswith(f"linkaudit: {bad}: truncated")
    assert result.stderr.count("\n") == 1
    assert "ok=1" in result.stdout


@pytest.mark.parametrize(
    ("offset", "layout", "value"),
    [
        (4, "B", 9),
        (5, "B", 0),
        (16, "<H", 77),
        (32, "<Q", 1 << 62),
        (54, "<H", 3),
        (56, "<H", 65535),
    ],
)
def test_an_impossible_header(build, offset, layout, value):
    app = build.compile_program("app", HELLO)
    patch_file(app, offset, layout, value)
    assert "corrupt" in get_failure_cause(app)


@pytest.mark.parametrize("tag", [DT_STRSZ, DT_GNU_HASH, DT_VERNEED, 1, 5, 6, 8])
@pytest.mark.parametrize("value", [1 << 31, (1 << 64) - 1])
def test_a_huge_address_or_size(build, tag, value):
    app = build.compile_program("app", HELLO)
    patch_file(app, find_tag_value_offset(app, tag), "<Q", value)
    assert "corrupt" in get_failure_cause(app)


def test_a_huge_bucket_count(build):
    app = build.compile_program("app", HELLO)
    patch_file(app, read_elf(str(app)).tags[DT_GNU_HASH], "<I", 0xFFFFFFFF)
    assert "hash table" in get_failure_cause(app)


@pytest.mark.parametrize("field", [12, 16 + 12])  # vn_next and vna_next
def test_a_version_table_that_leads_back_to_itself(build, field):
    app = build.compile_program("app", HELLO)
    patch_file(app, read_elf(str(app)).tags[DT_VERNEED] + field, "<i", -16)
    assert "version table" in get_failure_cause(app)


def compile_program_and_library(build):
    library = build.compile_library("libf.so", 'void f(void) { puts(""); }', versions="V1 { f; };")
    return build.compile_program("app", "void f(void); int main(void) { f(); }", library), library


@pytest.mark.parametrize(
    ("offset", "expected_error"),
    [
        (lambda _: 7, "OS ABI invalid"),
        (lambda _: 8, "ABI version invalid"),
        (lambda _: 12, "nonzero padding"),
        (lambda _: 20, "version does not match"),
        (lambda _: 64 + 56 + 8, "aligned"),
        (lambda path: find_tag_value_offset(path, DT_RELAENT), "DT_RELAENT"),
        (lambda path: read_elf(str(path)).tags[DT_VERNEED], "Verneed record"),
        (lambda path: read_elf(str(path)).tags[DT_VERDEF], "Verdef record"),
    ],
)
def test_a_library_that_the_loader_refuses(build, offset, expected_error):
    app, library = compile_program_and_library(build)
    patch_file(library, offset(library), "B", 9)
    assert expected_error in run_command(app).stderr
    assert list_findings(audit_paths(app)) == ["error unloadable-library"]


def test_a_version_renamed_in_place_keeps_its_old_hash(build):
    app, _ = compile_program_and_library(build)
    build.compile_library("libf.so", "void f(void) {}", versions="V2 { f; };")
    app.write_bytes(app.read_bytes().replace(b"\0V1\0", b"\0V2\0"))
    assert "version `V2' not found" in run_command(app).stderr
    assert list_findings(audit_paths(app)) == ["error missing-version"]


def test_packed_relocations_without_their_version(build):
    app = build.compile_program("app", HELLO, "-Wl,-z,pack-relative-relocs")
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])
    first = read_elf(str(app)).tags[DT_VERNEED] + 16  # the linker puts that version first
    patch_file(app, first, "12s", app.read_bytes()[first + 16 : first + 28])
    assert "DT_RELR without" in run_command(app).stderr
    assert "DT_RELR without" in get_failure_cause(app)


@pytest.mark.parametrize("offset", [lambda _: 24, lambda path: find_tag_value_offset(path, 25)])
def test_a_start_up_address_that_is_not_mapped(build, offset):
    app = build.compile_program("app", HELLO)
    patch_file(app, offset(app), "<Q", 1 << 40)
    assert run_command(app).returncode < 0
    assert "start-up address" in get_failure_cause(app)


def test_overlapping_segments_are_scanned_once(build):
    library = build.compile_library("libf.so", 'const char text[] = "a needle";')
    kinds = [segment.type for segment in read_elf(str(library)).segments]
    patch_file(library, 64 + 56 * kinds.index(PT_NOTE), "56s", library.read_bytes()[64 + 112 :])
    assert b"".join(read_chunks(read_elf(str(library)))).count(b"a needle") == 1


def test_a_loader_full_of_slashes_is_read_quickly(build):
    source = "const char text[1 << 20] = {[0 ... 999999] = '/', 'x'};"
    loader = build.compile_library("ld.so", source, "-nostdlib", versions="GLIBC_PRIVATE { *; };")
    app = build.compile_program("app", HELLO, f"-Wl,-dynamic-linker,{loader}")
    assert "libc.so.6" in run_cli(app, timeout=20).stdout


def test_a_file_truncated_between_two_reads(build):
    library = build.compile_library("libhello.so", HELLO)
    file = read_elf(str(library))
    os.truncate(library, 2000)
    with pytest.raises(DamagedError, match="changed while being read"):
        _ = file.references


def test_a_file_truncated_during_a_read(build, monkeypatch):
    app, pread = build.compile_program("app", HELLO), os.pread

    def truncate_then_read(descriptor, size, offset):
        if offset:
            os.truncate(app, 100)
        return pread(descriptor, size, offset)

    monkeypatch.setattr(os, "pread", truncate_then_read)
    assert get_failure_cause(app) == "truncated while being read"


def test_a_damaged_file_in_a_tree_is_a_finding(build):
    build.compile_program("bin/good", HELLO)
    os.truncate(build.compile_program("bin/bad", HELLO), 1000)
    report = audit_paths(build.dir)
    assert (list_findings(report), report.recap["ok"]) == (["error damaged-file"], 1)


def test_a_damaged_library_stops_its_users(build):
    library = build.compile_library("libf.so", "void f(void) {}")
    app = build.compile_program("app", "void f(void); int main(void) { f(); }", library)
    original = library.read_bytes()
    for broken in (original[:300], b"", b"INPUT(libf.so.1)\n" * 10):
        library.write_bytes(broken)
        assert run_command(app).returncode != 0
        assert list_findings(audit_paths(app)) == ["error unloadable-library"]
    library.write_bytes(original)
    assert (run_command(app).returncode, list_findings(audit_paths(app))) == (0, [])


@pytest.mark.parametrize(
    ("contents", "expected_text"),
    [
        (b"", "an empty file"),
        (b"/* GNU ld script */\nGROUP ( libc.so.6 )\n", "a linker script"),
    ],
)
def test_what_is_not_elf_is_named(build, contents, expected_text):
    (path := build.dir / "thing").write_bytes(contents)
    assert expected_text in get_failure_cause(path)


def test_an_archive_with_no_members_is_valid(build):
    """glibc installs libdl.a and libpthread.a in this form."""
    (path := build.dir / "libdl.a").write_bytes(b"!<arch>\n")
    report = linkaudit.check(path, env={})
    assert (report.exit_status(), report.recap["ok"]) == (0, 1)


def test_an_empty_path_is_not_the_working_directory(build):
    build.compile_program("app", HELLO)
    result = run_cli("", cwd=build.dir)
    assert (result.returncode, "empty" in result.stderr) == (2, True)


def test_a_named_fifo_does_not_block(build):
    os.mkfifo(fifo := build.dir / "fifo")
    assert "a FIFO" in get_failure_cause(fifo)


@pytest.mark.parametrize("loader_name", ["klibc.so", "ld-klibc.so"])
@pytest.mark.parametrize("has_own_loader", [True, False])
def test_only_ld_so_needs_a_dynamic_section(build, has_own_loader, loader_name):
    """klibc's programs name a static library as their interpreter."""
    start = 'void _start(void) { __asm__("syscall" : : "a"(60), "D"(0)); }'
    flags = ("-static", "-nostdlib")
    loader = build.compile_program(loader_name, start, *flags, "-Wl,-Ttext-segment=0x200000")
    if not has_own_loader:
        loader.unlink()
        loader.symlink_to("/lib64/ld-linux-x86-64.so.2")
    section = f'const char path[] __attribute__((section(".interp"))) = "{loader}";'
    app = build.compile_program("app", section + start, *flags)
    report = linkaudit.check(app, env={})
    assert (run_command(app).returncode == 0) == has_own_loader
    assert (bool(report.failures), report.findings) == (not has_own_loader, [])
    assert report.recap["skipped"] == 1


@pytest.mark.parametrize("covered_size", [0, 8])
def test_a_table_in_the_rest_of_a_segments_page_is_read(build, covered_size):
    """As patchelf left CasADi's programs. The kernel maps whole pages."""
    app = build.compile_program("app", HELLO, "-Wl,-z,now,-z,separate-code")
    file = read_elf(str(app))
    index, segment = next((i, s) for i, s in enumerate(file.segments) if s.type == PT_LOAD)
    size = file.tags[DT_RELA] - segment.address + covered_size
    patch_file(app, 64 + 56 * index + 32, "<QQ", size, size)
    assert (run_command(app).returncode, audit_paths(app).recap["ok"]) == (0, 1)
