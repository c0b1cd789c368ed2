"""A process that is copied from one with the same dependencies equals one that is loaded."""

import shutil
from itertools import permutations

import pytest

from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Files
from linkaudit.loader.process import Process
from linkaudit.loader.root import Root
from linkaudit.loader.start import Loader
from tests.support.build import audit_paths


def get_state(process):
    tables = process.load_records, process.names, process._by_file
    missing = [(entry.name, entry.needed_by) for entry in process.missing]
    return [list(table.items()) for table in tables], process.added, process.scope, missing


def start_all(paths):
    loader, environment = Loader(Files(Root())), Environment({}, "/")
    processes = [loader.start(loader.files.open_object(str(path)), environment) for path in paths]
    for process in processes:
        expected = Process.start(process.search, environment, process.main)
        assert get_state(process) == get_state(expected)
    return processes


def compile_library(build, name, *needed, **options):
    return build.compile_library(
        f"lib/{name}.so", f"int {name}(void) {{}}", "-Wl,--no-as-needed", *needed, **options
    )


def test_siblings_share_a_layout(build):
    base = compile_library(build, "libbase")
    first, second = start_all([compile_library(build, name, base) for name in ("liba", "libb")])
    assert first.layout is second.layout


@pytest.mark.parametrize("is_base_deleted", [False, True])
def test_dependency_cycle_in_any_order(build, is_base_deleted):
    base = compile_library(build, "libbase")
    cyclic, plain = (compile_library(build, name, base) for name in ("libcyclic", "libplain"))
    compile_library(build, "libbase", cyclic)
    same_soname = shutil.copy(cyclic, cyclic.with_name("libcopy.so"))
    if is_base_deleted:
        base.unlink()
    for paths in permutations([cyclic, plain, same_soname]):
        start_all(paths)


def test_versions_of_the_second_target_are_checked(build):
    source = "int older(void) {} int newer(void) {}"
    base = build.compile_library("lib/libbase.so", source, versions="V1 { older; }; V2 { newer; };")
    programs = [
        build.compile_program(f"bin/{name}", f"int {call}(); int main() {{ {call}(); }}", base)
        for name, call in (("a", "older"), ("b", "newer"))
    ]
    build.compile_library("lib/libbase.so", source, versions="V1 { older; };")
    first, second = start_all(programs)
    assert first.layout is second.layout
    assert [finding.rule for finding in audit_paths(*programs).findings] == ["missing-version"]
