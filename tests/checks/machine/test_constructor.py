"""Libraries linked with -ffast-math."""

import pytest
from elftools.elf.elffile import ELFFile

from linkaudit.elf.file import read_elf
from linkaudit.elf.startup import read_last_constructor
from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import require_package_file, require_tool

HALVE = "int main(void) { volatile double tiny = 1e-308; return tiny / 4 == 0; }"
LIBRARY = "int ready; __attribute__((constructor)) static void start(void) { ready = 1; }"


def get_fast_math_object(cc="gcc"):
    """What -ffast-math adds to a shared library before GCC 13."""
    return run_command(cc, "-print-file-name=crtfastmath.o").stdout.strip()


@pytest.mark.parametrize("flags", [(), ("-s",), ("-s", "-fuse-ld=gold")])
def test_a_library_flushes_the_program_s_denormals(build, flags):
    if "-fuse-ld=gold" in flags:
        require_tool("ld.gold")
    library = build.compile_library("libfast.so", LIBRARY, get_fast_math_object(), *flags)
    app = build.compile_program("app", HALVE, library)
    assert run_command(app).returncode == 1
    report = audit_paths(app)
    assert list_findings(report) == ["warning fast-math"]
    assert report.findings[0].objects == (str(library),)

    build.compile_library("libfast.so", LIBRARY, *flags)
    assert run_command(app).returncode == 0
    assert list_findings(audit_paths(app)) == []


def test_a_program_s_own_choice_is_not_reported(build):
    assert list_findings(audit_paths(build.compile_program("app", HALVE, "-ffast-math"))) == []


def test_a_constructor_known_only_from_its_relocation(build):
    library = build.compile_library("libfast.so", LIBRARY, get_fast_math_object())
    with open(library, "r+b") as file:  # as lld leaves it
        array = ELFFile(file).get_section_by_name(".init_array")
        file.seek(array["sh_offset"])
        file.write(bytes(array["sh_size"]))
    assert run_command(build.compile_program("app", HALVE, library)).returncode == 1
    assert list_findings(audit_paths(library)) == ["warning fast-math"]


def test_an_array_outside_the_file_is_no_constructor(build):
    file = read_elf(str(build.compile_library("libfast.so", LIBRARY, get_fast_math_object())))
    with file.reopen_image() as image:
        assert read_last_constructor(image, file.tags | {25: 1 << 40}) == b""


def test_aarch64(build):
    cc, root = (
        "aarch64-linux-gnu-gcc",
        require_package_file("/usr/aarch64-linux-gnu", "libc6-arm64-cross"),
    )
    for flags, expected in (([], []), ([get_fast_math_object(cc)], ["warning fast-math"])):
        library = build.compile_library("libfast.so", LIBRARY, "-s", *flags, cc=cc)
        assert (
            list_findings(audit_paths(library, sysroot=root, binds=[build.dir], tags="fast-math"))
            == expected
        )
