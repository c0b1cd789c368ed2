import pytest

import linkaudit
from tests.support.build import audit_paths, list_findings, run_command

MAIN = "int first(void), second(void); int main(void) { return first() != 1 || second() != 2; }"


def create_archive(build, name, *sources, flags=(), options="rc"):
    members = [f"{name}_long_member_name_{index}.o" for index in range(len(sources))]
    for member, source in zip(members, sources, strict=True):
        build.compile_program(member, source, "-c", *flags)
    assert run_command("ar", options, f"lib{name}.a", *members, cwd=build.dir).returncode == 0
    return build.dir / f"lib{name}.a"


def link_and_run(build, source, *archives):
    return run_command(build.compile_program("app", source, *map(str, archives))).returncode


def create_pair(build, definitions, caller, **options):
    return [
        create_archive(build, name, definition, caller.replace("NAME", name), **options)
        for name, definition in zip(("first", "second"), definitions, strict=True)
    ]


@pytest.mark.parametrize("options", ["rc", "rcT"])
@pytest.mark.parametrize("value", ["{}", 'atoi("{}")'])
def test_renaming_resolves_different_definitions(build, options, value):
    definitions = [f"int helper(void) {{ return {value.format(n)}; }}" for n in (1, 2)]
    archives = create_pair(build, definitions, "int NAME() { return helper(); }", options=options)
    assert link_and_run(build, MAIN, *archives) == 1
    report = audit_paths(*archives)
    assert list_findings(report) == ["warning archive-conflict"]
    assert f"--redefine-sym helper=NEW_NAME {archives[1]}" in report.findings[0].fix

    target = archives[1]
    paths = [target] if options == "rc" else build.dir.glob("second_*.o")
    for path in paths:
        assert run_command("objcopy", "--redefine-sym", "helper=helper2", path).returncode == 0
    assert run_command("ranlib", target).returncode == 0
    assert link_and_run(build, MAIN, *archives) == 0
    assert list_findings(audit_paths(*archives)) == []


def test_a_variable_that_replaces_a_function_is_an_error(build):
    first = create_archive(build, "first", "int helper = 1; int first() { return helper; }")
    second = create_archive(
        build, "second", "int helper() { return 2; }", "int second() { return helper(); }"
    )
    assert link_and_run(build, MAIN, first, second) < 0
    assert list_findings(audit_paths(first, second)) == ["error archive-conflict"]


@pytest.mark.parametrize(
    ("template", "flags"),
    [
        ("__attribute__((weak)) int helper(void) { return N; }", ()),
        ("int helper[N];", ("-fcommon",)),
        ('const char *other_N() { return "N"; } int helper() { return puts("same"); }', ()),
        (
            'asm(".section .data.h,\\"awG\\",@progbits,h,comdat; .globl h; h:.long N; .size h,4");',
            (),
        ),
    ],
    ids=["weak", "common", "identical", "comdat"],
)
def test_mergeable_definitions_are_not_reported(build, template, flags):
    definitions = [template.replace("N", number) for number in "12"]
    report = audit_paths(*create_pair(build, definitions, "int NAME;", flags=flags))
    assert (list_findings(report), [*report.targets.values()]) == ([], [True, True])


def test_lto_members_are_not_checked(build):
    definitions = [f"int helper(void) {{ return {n}; }}" for n in (1, 2)]
    report = audit_paths(*create_pair(build, definitions, "int NAME;", flags=["-flto"]))
    assert (list_findings(report), [*report.targets.values()]) == ([], [False, False])
    assert "an LTO object" in report.skipped[0].reason


def test_renaming_resolves_a_c_library_name(build):
    archive = create_archive(build, "regex", "int regcomp(const char *pattern) { return 7; }")
    source = '#include <regex.h>\nint main(void) { regex_t r; return regcomp(&r, "a", 0); }'
    assert link_and_run(build, source, archive) == 7
    assert list_findings(audit_paths(archive)) == ["warning archive-replaces-libc"]
    assert list_findings(audit_paths(build.dir)) == []  # a walk ignores archives

    run_command("objcopy", "--redefine-sym", "regcomp=own_regcomp", archive)
    assert link_and_run(build, source, archive) == 0
    assert list_findings(audit_paths(archive)) == []


def test_a_truncated_archive_is_a_failure_and_the_rest_is_audited(build):
    damaged, valid = create_pair(build, ["int a = 1;", "int b = 1;"], "int NAME;")
    damaged.write_bytes(damaged.read_bytes()[:-100])
    report = linkaudit.check([damaged, valid])
    assert [(path, cause[:9]) for path, cause in report.failures] == [(str(damaged), "truncated")]
    assert [*report.targets.values()] == [False, True]
