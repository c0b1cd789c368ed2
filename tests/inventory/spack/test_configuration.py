"""tests/integrations/test_spack_checkout.py compares the same layouts with real Spack."""

import pytest

from linkaudit.errors import UsageError
from linkaudit.inventory.spack.locate import locate_install_trees
from tests.support.spack_scopes import (
    ETC,
    LAYOUTS,
    Layout,
    format_config,
    get_expected_tree,
    write_layout,
)

CONDITION = "when: '\"SPACK_DISABLE_LOCAL_CONFIG\" not in env'"
INCLUDES = f"""include:
- {{path: ~/.spack, path_override_env_var: SPACK_USER_CONFIG_PATH, optional: true, {CONDITION}}}
- {{path: $spack/etc/spack/site, optional: true}}
- {{path: /etc/spack, path_override_env_var: SPACK_SYSTEM_CONFIG_PATH, optional: true, {CONDITION}}}
"""


def locate_layout(directory, layout, version=(1, 1)):
    files = {
        "spack/bin/spack": "",
        "spack/lib/spack/spack/__init__.py": f'__version__ = "{version[0]}.{version[1]}.0"\n',
    } | ({f"{ETC}/include.yaml": INCLUDES} if version >= (1, 1) else {})
    variables = write_layout(directory, layout._replace(files=files | layout.files)) | {
        "SPACK_ROOT": f"{directory}/spack",
        "SPACK_USER_CONFIG_PATH": f"{directory}/user",
        "SPACK_SYSTEM_CONFIG_PATH": f"{directory}/system",
    }
    return locate_install_trees([], [], variables)


@pytest.mark.parametrize("version", [(0, 23), (1, 0), (1, 1)], ids=str)
@pytest.mark.parametrize("name", LAYOUTS)
def test_the_precedence_of_scopes(tmp_path, name, version):
    expected = tmp_path / get_expected_tree(LAYOUTS[name], version)
    assert locate_layout(tmp_path, LAYOUTS[name], version) == ([str(expected)], [])


@pytest.mark.parametrize(("key", "expected"), [("upstreams", ["a", "c"]), ("upstreams:", ["a"])])
def test_upstreams_merge_by_name(tmp_path, key, expected):
    files = {
        "user/upstreams.yaml": f"{key}:\n  x: {{install_tree: DIR/a}}\n",
        "system/upstreams.yaml": "upstreams: {x: {install_tree: /b}, z: {install_tree: DIR/c}}",
    }
    assert locate_layout(tmp_path, Layout(files, {}))[1] == [str(tmp_path / n) for n in expected]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{path: ../a.yaml, when: 'arch.satisfies(\"x\")'}", "only Spack can evaluate; name the"),
        ("{git: 'https://example.invalid/a.git', tag: v1, paths: [a]}", "remote configuration"),
        ("{path: 'https://example.invalid/a.yaml', sha256: 0}", "remote configuration"),
        ("absent", "user/absent does not exist"),
        ("7", "has no valid path"),
    ],
)
def test_a_scope_that_cannot_be_read_is_refused(tmp_path, entry, message):
    files = {"user/include.yaml": f"include:\n- {entry}\n", "a.yaml": format_config("a")}
    with pytest.raises(UsageError, match=message):
        locate_layout(tmp_path, Layout(files, {}))


def test_an_unknown_condition_and_a_cycle_are_harmless_if_they_set_no_tree(tmp_path):
    files = {
        "user/include.yaml": "include: [{path: ../a.yaml, when: 're.match(\"a\", os)'}]\n",
        "a.yaml": "include: [user]\nconfig: {build_jobs: 2}\n",
        "user/config.yaml": format_config("b"),
    }
    assert locate_layout(tmp_path, Layout(files, {})) == ([str(tmp_path / "b")], [])
