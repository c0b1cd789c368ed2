import struct

import pytest
from elftools.elf.elffile import ELFFile

from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_debian_12, require_stack, require_tool
from tests.support.plugins import PLUGIN_HOST_SOURCE

WORK, MAIN = "int work(void) { return 0; }", "int main(void) { return work(); }"
HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_NOTE = 1, 4


def edit_segments(path, edit_headers):
    """`edit_headers` changes the list of program headers in place."""
    data = bytearray(path.read_bytes())
    (start,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    rows = [list(HEADER.unpack_from(data, start + 56 * index)) for index in range(count)]
    edit_headers(rows)
    data[start : start + 56 * count] = b"".join(HEADER.pack(*row) for row in rows)
    path.write_bytes(data)


def set_alignment(path, alignment):
    def edit_headers(rows):
        for row in rows:
            row[7] = alignment if row[0] == PT_LOAD else row[7]

    edit_segments(path, edit_headers)


@pytest.mark.parametrize("is_direct", [True, False])
def test_dlopen_of_a_nodlopen_library(build, is_direct):
    host = build.compile_program("host", PLUGIN_HOST_SOURCE)
    library = build.compile_library("libwork.so", WORK, "-Wl,-z,nodlopen")
    plugin = library if is_direct else build.compile_library("plugin.so", "", library)
    assert "cannot be dlopen()ed" in run_command(host, plugin).stderr
    assert list_findings(audit_paths(host, dlopen=[plugin])) == ["error unloadable-library"]
    assert list_findings(audit_paths(plugin, host=host)) == ["error unloadable-library"]
    app = build.compile_program("app", MAIN, library)
    assert (run_command(app).returncode, list_findings(audit_paths(app, library))) == (0, [])
    env = {"LD_PRELOAD": library}
    assert run_command(host, plugin, env=env).returncode == 0
    assert list_findings(audit_paths(host, dlopen=[plugin], env=env)) == []
    build.compile_library("libwork.so", WORK)
    assert (
        run_command(host, plugin).returncode,
        list_findings(audit_paths(host, dlopen=[plugin])),
    ) == (0, [])


def test_dlopen_of_a_program(build):
    host, app = (
        build.compile_program("host", PLUGIN_HOST_SOURCE),
        build.compile_program("app", "int main(void) {}"),
    )
    assert "cannot dynamically load" in run_command(host, app).stderr
    assert list_findings(audit_paths(host, dlopen=[app])) == ["error unloadable-library"]


def test_an_empty_segment_that_is_misaligned(build):
    def edit_headers(rows):
        last = [row for row in rows if row[0] == PT_LOAD][-1]
        address = (last[3] + last[6] + 0xFFF) & ~0xFFF
        note = next(row for row in rows if row[0] == PT_NOTE)
        note[:] = PT_LOAD, 6, (last[2] + last[5]) | 8, address, address, 0, 0, 0x1000

    library = build.compile_library("libwork.so", WORK)
    app = build.compile_program("app", MAIN, library)
    edit_segments(library, edit_headers)
    assert "ELF load command" in run_command(app).stderr
    (finding,) = audit_paths(app, library).findings
    assert (finding.rule, len(finding.affected)) == ("unloadable-library", 2)
    assert finding.fix.startswith("rebuild libwork.so")
    build.compile_library("libwork.so", WORK)
    assert (run_command(app).returncode, list_findings(audit_paths(app, library))) == (0, [])


@pytest.mark.parametrize("alignment", [0x200000, 0x800])
def test_p_align_matters_only_to_an_older_loader(build, alignment):
    require_debian_12("glibc")
    sysroot = require_stack("rhel8-sysroot") / "x86_64-conda-linux-gnu/sysroot"
    library = build.compile_library("libwork.so", WORK, "-nostdlib")
    old_flags = (f"-Wl,--dynamic-linker={sysroot}/lib64/ld-2.28.so", f"-Wl,-rpath,{sysroot}/lib64")
    start = 'void _start(void) { __asm__("syscall" :: "a"(60), "D"(work())); }'
    old = build.compile_program("bin/old", start, "-nostdlib", *old_flags, library)
    new = build.compile_program("bin/new", MAIN, library)
    assert (run_command(old).returncode, list_findings(audit_paths(old))) == (0, [])
    set_alignment(library, alignment)
    assert "ELF load command" in run_command(old).stderr
    assert run_command(new).returncode == 0
    (finding,) = audit_paths(old.parent, jobs=1).findings
    assert finding.rule == "unloadable-library"
    assert [target.path for target in finding.affected] == [str(old)]


def test_a_library_for_small_pages_on_a_kernel_with_large_ones(build):
    compiler, sysroot = "aarch64-linux-gnu-gcc", "/usr/aarch64-linux-gnu"
    library = build.compile_library("libwork.so", WORK, "-Wl,-z,max-page-size=4096", cc=compiler)
    app = build.compile_program("app", MAIN, library, cc=compiler)
    emulator = (require_tool("qemu-aarch64"), "-L", sysroot)
    assert run_command(*emulator, app).returncode == 0
    assert "error while loading shared libraries" in run_command(*emulator, "-p", 65536, app).stderr
    (finding,) = audit_paths(app, sysroot=sysroot, binds=[build.dir]).findings
    assert (finding.severity, finding.rule) == ("warning", "unloadable-library")
    build.compile_library("libwork.so", WORK, finding.fix.split()[-1], cc=compiler)
    assert run_command(*emulator, "-p", 65536, app).returncode == 0
    assert list_findings(audit_paths(app, sysroot=sysroot, binds=[build.dir])) == []


def test_removal_is_advised_only_where_another_copy_follows(build):
    library = build.compile_library("lib/libwork.so", WORK)
    app = build.compile_program("app", MAIN, library)
    script = build.write_file("module/libwork.so", "INPUT(libwork.so.1)" + " " * 64)
    env = {"LD_LIBRARY_PATH": script.parent}
    assert run_command(app, env=env).returncode == 127
    assert audit_paths(app, env=env).findings[0].fix.startswith(f"remove {script} ")
    script.replace(library)
    assert audit_paths(app, env=env).findings[0].fix.startswith(f"replace {library} ")


def test_a_start_up_address_outside_every_segment_in_a_walk_and_in_a_dependency(build):
    library = build.compile_library("lib/libwork.so", WORK, "-Wl,--defsym=far=0x70000000,-init,far")
    app = build.compile_program("app", MAIN, library)
    assert run_command(app).returncode < 0
    assert list_findings(audit_paths(app)) == ["error unloadable-library"]
    assert list_findings(audit_paths(library.parent)) == ["error damaged-file"]


def test_a_corrupt_relocation_is_found_in_a_walk(build):
    library = build.compile_library("lib/libwork.so", "int work(void) { return !getpid(); }")
    app = build.compile_program("app", MAIN, library)
    with library.open("r+b") as stream:
        offset = ELFFile(stream).get_section_by_name(".rela.plt")["sh_offset"]
        stream.seek(offset + 8)
        stream.write(struct.pack("<I", 0x7777))
    assert "unexpected PLT reloc type" in run_command(app).stderr
    assert list_findings(audit_paths(library.parent)) == ["error damaged-file"]
