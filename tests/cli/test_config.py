import os

import pytest

from tests.support.components import require_component, require_package_file

LIBRARY, SYMBOL = "error missing-library", "error missing-symbol"
RELATIVE = "warning search-path-relative"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def test_lists_are_concatenated_and_higher_layers_take_precedence(tree):
    env = {
        "LINKAUDIT_SITE_CONFIG": tree.write_file(
            "site.yml", "profile: min\nskip_list: missing-symbol"
        )
    }
    assert tree.list_problems("bin", env=env) == [LIBRARY]
    tree.write_file("../.config/linkaudit/config.yml", "profile: standard")
    assert tree.list_problems("bin", env=env) == [LIBRARY, RELATIVE]
    tree.write_file(".linkaudit.yml", "skip_list: [missing-library]")
    assert tree.list_problems("bin", env=env) == [RELATIVE]
    assert tree.list_problems("bin", "--profile=min", "--enable-list=missing-symbol", env=env) == [
        SYMBOL
    ]
    assert tree.list_problems("bin", "-c", "/dev/null", env=env) == [LIBRARY, RELATIVE]
    assert tree.list_problems("bin", "--no-config", env=env) == [LIBRARY, SYMBOL, RELATIVE]


def test_the_project_file_is_found_from_a_subdirectory_and_is_the_base_of_its_paths(tree):
    tree.write_file(".linkaudit.yml", "exclude_paths: [./bin/lost]\nignore_file: ci/waivers")
    tree.write_file("ci/waivers", "../bin/short missing-symbol")
    assert tree.list_problems(".", cwd=tree.dir / "bin") == [RELATIVE]
    (tree.dir / "bin/.git").mkdir()
    assert tree.list_problems(".", cwd=tree.dir / "bin") == [LIBRARY, SYMBOL, RELATIVE]


def test_output_settings(tree):
    tree.write_file(".linkaudit.yml", "strict: true\nformat: junit")
    result = tree.run_cli("bin/risky")
    assert (result.returncode, result.stdout[:5]) == (1, "<?xml")
    assert tree.run_cli("bin/risky", "--no-strict").returncode == 0
    assert "libc.so.6 => " in tree.run_cli("deps", "bin/sound").stdout  # which has no such format


def test_values_that_look_like_numbers_stay_as_typed(tree):
    tree.write_file(".linkaudit.yml", "env:\n  LD_PRELOAD: 23.10\n")
    assert "the preload 23.10 is not found" in tree.run_cli("bin/sound").stdout


def test_a_file_saved_on_windows(tree):
    text = "# caf\u00e9\r\n\r\nskip_list:\r\n  - loader  \r\n"
    for encoding in ("utf-8-sig", "utf-16"):
        (tree.dir / ".linkaudit.yml").write_bytes(text.encode(encoding))
        assert tree.list_problems("bin") == [RELATIVE]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("strict: true\nskip-list: []", ":2: unknown key 'skip-list'; did you mean 'skip_list'?"),
        (
            "tags:\n- loader\n- securty",
            ":3: unknown rule or tag 'securty'; did you mean 'security'",
        ),
        ("\nprofile: Min", ":2: unknown profile 'Min'; did you mean 'min'?"),
        ("tags: [a]\njobs: 1\ntags: [b]", ":3: 'tags' is already on line 1"),
        ("exclude: [a]\nexclude_paths: [b]", ":2: 'exclude_paths' repeats 'exclude'"),
        ("new_key: 1\nschema: 2", ":2: this release reads configuration files of schema 1"),
        ("strict: 'no'", ":1: 'strict' must be true or false"),
        ("jobs: -1", ":1: 'jobs' cannot be negative"),
        ("exclude:\n- *.so", ":2: text that starts with * needs quotation marks"),
        ("env:\n\tA: b", ":2: YAML is indented with spaces"),
        ("jobs: 1\nstrict:\u00a0true\ntags: a", "no-break space"),
        ("rules_dir: [absent]", "absent does not exist"),
        ("output: report.html", "unknown key 'output'"),
        ("- strict", ":1: expected 'key: value' lines"),
        ("launch: 2024-13-45", "quote it"),
        ("launch: !!python/name:os.system", ":1: could not determine a constructor"),
        ("tags: &a [*a]", "with aliases expanded"),
        pytest.param(BOMB, "with aliases expanded", id="bomb"),
        pytest.param("tags: " + "[" * 40 + "]" * 40, "nested deeper", id="deep"),
        pytest.param("tags: " + "[" * 500_000, " nest", id="deeper"),
        pytest.param("#" * (2 << 20), "over the limit of 1 MiB", id="large"),
    ],
)
def test_an_error_names_file_and_line(tree, text, expected_message):
    path = tree.write_file(".linkaudit.yml", text)
    message = tree.run_expecting_error("bin")
    assert message.startswith(f"linkaudit: {path}:")
    assert expected_message in message


def test_a_named_file_must_exist(tree):
    assert "absent.yml: No such file" in tree.run_expecting_error("bin", "-c", "absent.yml")
    assert "absent: No such file" in tree.run_expecting_error("bin", "-i", "absent")
    assert "does not exist" in tree.run_expecting_error(
        "bin", env={"LINKAUDIT_SITE_CONFIG": "absent"}
    )


@pytest.mark.parametrize(
    ("name", "content", "option"),
    [(".linkaudit-ignore", "* *", "-i"), (".linkaudit.yml", "warn_list: loader", "-c")],
)
@pytest.mark.parametrize(
    ("changed", "uid", "gid", "mode", "reason"),
    [
        ("file", 54321, 0, 0o644, "it is owned by another user (uid 54321)"),
        ("file", 0, 54321, 0o664, "other users can write to it;"),
        ("directory", 54321, 0, 0o755, "its directory is owned by another user"),
        ("directory", 0, 54321, 0o775, "other users can write to its directory"),
        ("directory", 0, 0, 0o775, None),  # a user private group
        ("directory", 0, 0, 0o1777, None),
    ],
)
def test_a_discovered_file_applies_only_if_no_other_user_controls_it(
    tree, name, content, option, changed, uid, gid, mode, reason
):
    require_component(os.geteuid() == 0, "root, to change a file's owner")
    path = {"file": tree.write_file(name, content), "directory": tree.dir}[changed]
    os.chown(path, uid, gid)
    path.chmod(mode)
    result = tree.run_cli("bin/lost")
    if reason is None:
        assert (result.returncode, result.stderr) == (0, "")
        return
    assert (result.returncode, result.stderr.count(f"{name}: {reason}")) == (1, 1)
    named = tree.run_cli("bin/lost", option, name)
    assert (named.returncode, named.stderr) == (0, "")


def test_a_symlink_or_generate_ignore_does_not_apply_another_users_file(tree):
    require_component(os.geteuid() == 0, "root, to change a file's owner")
    os.chown(foreign := tree.write_file("foreign", "* *"), 54321, -1)
    (tree.dir / ".linkaudit-ignore").symlink_to(foreign)
    assert tree.run_cli("bin/lost").returncode == 1
    assert "not writing .linkaudit-ignore" in tree.run_expecting_error(
        "bin/lost", "--generate-ignore"
    )
    assert foreign.read_text() == "* *"


def test_every_format_lists_the_files_in_effect(tree):
    config_files = [
        tree.write_file("../.config/linkaudit/config.yml", "ignore_file: shared").resolve(),
        tree.write_file(".linkaudit.yml", "profile: min"),
    ]
    ignore_files = [
        tree.write_file("../.config/linkaudit/shared", "").resolve(),
        tree.write_file(".linkaudit-ignore", ""),
    ]
    reports = [tree.dir / f"report.{suffix}" for suffix in ("json", "txt", "sarif", "xml", "html")]
    tree.run_cli("bin/sound", "-q", *(f"-o{path}" for path in reports))
    for report in reports:
        text = report.read_text()
        assert [path for path in config_files + ignore_files if str(path) not in text] == []
    document = tree.run_json("report", reports[0], "--no-config")
    assert document["config_files"] == [*map(str, config_files)]
    assert document["ignore_files"] == [*map(str, ignore_files)]


def test_modules_get_configuration_and_waivers(tree):
    lmod = require_package_file("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    tree.write_file(".linkaudit.yml", f"modulepath: mods\nmodule_command: {lmod}\nprofile: min")
    tree.write_file("mods/old/1.lua", f'prepend_path("PATH", "{tree.dir}/bin")')
    modules = ("modules", "-c", ".linkaudit.yml")
    assert tree.list_problems(*modules) == [LIBRARY, SYMBOL]
    tree.run_cli(*modules, "--generate-ignore")
    assert tree.run_cli(*modules).returncode == 0
    tree.write_file("mods/new/1.lua", f'prepend_path("PATH", "{tree.dir}/bin")')
    assert [f["modules"] for f in tree.run_json(*modules)["findings"]] == [["new/1"], ["new/1"]]


@pytest.mark.parametrize(
    "line",
    [
        "module_command: ./lmod",
        "modulepath: mods",
        "base: [mods/a/1.lua]",
        "env: {LMOD_CMD: ./lmod}",
        "env_file: variables",
    ],
)
def test_a_file_found_by_searching_cannot_choose_what_modules_executes(tree, line):
    tree.write_file("variables", "LMOD_CMD=./lmod")
    tree.write_file(".linkaudit.yml", f"profile: min\n{line}")
    expected_message = tree.run_expecting_error("modules")
    assert ".linkaudit.yml:2: " in expected_message
    assert "name it with --config-file" in expected_message
    assert tree.run_cli("bin/sound").returncode == 0
