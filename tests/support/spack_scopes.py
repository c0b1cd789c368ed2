"""Layouts of Spack configuration files, with the install tree that each selects."""

from typing import NamedTuple

ETC = "spack/etc/spack"


class Layout(NamedTuple):
    files: dict  # by path; DIR in a text stands for the test's directory
    trees: dict  # by the first Spack version that selects that tree
    variables: tuple = ()


def format_config(name, key="config"):
    return f"{key}:\n  install_tree:\n    root: DIR/{name}\n"


def write_layout(directory, layout):
    """Returns the environment variables of `layout`."""
    for name, text in layout.files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text.replace("DIR", str(directory)))
    return {name: value.replace("DIR", str(directory)) for name, value in layout.variables}


def get_expected_tree(layout, version):
    return layout.trees[max(first for first in layout.trees if first <= version)]


USER_AND_ETC = {"user/config.yaml": format_config("a"), f"{ETC}/config.yaml": format_config("b")}
LAYOUTS = {
    "default": Layout({}, {(0, 23): "spack/opt/spack"}),
    "user-and-etc": Layout(USER_AND_ETC, {(0, 23): "a", (1, 1): "b"}),
    "user-disabled": Layout(USER_AND_ETC, {(0, 23): "b"}, [("SPACK_DISABLE_LOCAL_CONFIG", "")]),
    "site": Layout(
        {f"{ETC}/site/config.yaml": format_config("a")}, {(0, 23): "spack/opt/spack", (1, 1): "a"}
    ),
    "platform": Layout(
        {"user/config.yaml": format_config("a"), "user/linux/config.yaml": format_config("b")},
        {(0, 23): "b", (1, 0): "a"},
    ),
    "includes": Layout(
        {
            "user/include.yaml": "include:\n- path: absent\n  optional: true\n"
            "- path: ../c.yaml\n  when: env.get('CLUSTER') == 'c'\n"
            "- path: ../first\n  when: platform == 'linux' and 'CLUSTER' in env\n- ../b.yaml\n",
            "first/config.yaml": "config:\n  install_tree:\n    root: relative\n",
            "b.yaml": format_config("b"),
            "c.yaml": format_config("c"),
        },
        {(0, 23): "spack/opt/spack", (1, 0): "first/relative"},
        [("CLUSTER", "d")],
    ),
    "including-scope-first": Layout(
        {
            "user/include.yaml": "include: [../b.yaml]\n",
            "user/config.yaml": format_config("a"),
            "b.yaml": format_config("b"),
        },
        {(0, 23): "a"},
    ),
    "override": Layout(
        {
            "user/config.yaml": "config:\n  install_tree::\n    padded_length: false\n",
            "system/config.yaml": format_config("a"),
        },
        {(0, 23): "spack/opt/spack"},
    ),
    "variables": Layout(
        {"user/config.yaml": format_config("$Platform-${CLUSTER}")},
        {(0, 23): "linux-d"},
        [("CLUSTER", "d")],
    ),
    "environment": Layout(
        USER_AND_ETC
        | {
            "env/spack.yaml": "spack:\n  include: [more.yaml]\n",
            "env/more.yaml": "config:\n  install_tree:\n    root: $env/c\n",
        },
        {(0, 23): "env/c"},
        [("SPACK_ENV", "DIR/env")],
    ),
    "environment-without-includes": Layout(
        {"user/config.yaml": format_config("a"), "env/spack.yaml": "spack:\n  include:: []\n"},
        {(0, 23): "a", (1, 1): "spack/opt/spack"},
        [("SPACK_ENV", "DIR/env")],
    ),
}
