"""linkaudit as installed outside the checkout."""

import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from linkaudit import __version__
from linkaudit.integrations import PATHS
from tests.support.build import run_command
from tests.support.components import REPOSITORY, require_stack, require_tool
from tests.support.easybuild import EasyBuild
from tests.support.packages import (
    create_checkout,
    create_recipe_python,
    create_venv,
    download_bundled_libraries,
    get_pinned_version,
    read_bundled_libraries,
    run_checked,
    run_pip,
)

SITE_PACKAGES = f"lib/python3.{sys.version_info.minor}/site-packages"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return create_checkout(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def wheel(source):
    """`build` creates the sdist, and then the wheel from that."""
    run_checked(sys.executable, "-m", "build", source)
    return next(source.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def installed_prefix(tmp_path_factory, wheel):
    prefix = tmp_path_factory.mktemp("venv") / "with space"
    run_pip("install", "--no-compile", wheel, python=create_venv(prefix))
    return prefix


@pytest.fixture(scope="module")
def dakota(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("dakota")
    run_checked(
        require_tool("make"), "-C", REPOSITORY / "samples/dakota", f"OUT={output_directory}"
    )
    return output_directory


def assert_sample_is_audited(command, dakota, **env):
    broken = run_command(command, "dakota", cwd=dakota, env=env)
    assert (broken.returncode, broken.stderr) == (1, "")
    assert "error[symbol-interposed]" in broken.stdout
    assert "regcomp" in broken.stdout
    assert run_command(command, "dakota-fixed", cwd=dakota, env=env).returncode == 0
    assert "Usage" in run_command(command, "--help", env=env).stdout


def test_a_wheel_built_from_the_sdist(installed_prefix, dakota):
    assert_sample_is_audited(installed_prefix / "bin/linkaudit", dakota)


def test_the_wheel_contains_every_rule_and_integration(installed_prefix, source):
    package = installed_prefix / SITE_PACKAGES / "linkaudit"
    for name in PATHS:
        path = Path(
            run_command(installed_prefix / "bin/linkaudit", "integrations", name).stdout.rstrip(
                "\n"
            )
        )
        assert path.exists()
        assert path.is_relative_to(package)
    for base_directory, subdirectory in ((source, "rules"), (source / "linkaudit", "integrations")):
        for path in (base_directory / subdirectory).rglob("*"):
            assert (package / path.relative_to(base_directory)).exists()
    assert (package / "rules/parsed.marshal").exists()


def test_a_git_url(source, dakota, tmp_path):
    run_pip("install", "--no-compile", f"git+{source.as_uri()}", python=create_venv(tmp_path))
    assert_sample_is_audited(tmp_path / "bin/linkaudit", dakota)


@pytest.mark.parametrize(
    ("option", "subdirectory"), [("--prefix", SITE_PACKAGES), ("--target", "")]
)
def test_an_installation_that_relies_on_pythonpath(
    wheel, installed_prefix, dakota, build, option, subdirectory
):
    """As Spack's does: each package in a prefix of its own, and another module loaded on top."""
    prefix = build.dir / "prefix"
    run_pip("install", "--no-deps", option, prefix, wheel, python=create_venv(build.dir / "bare"))
    for name in ("linkaudit", "typer", "json"):
        build.write_file(f"module/{name}.py", "raise SystemExit(9)")
    paths = f"{build.dir}/module:{prefix / subdirectory}:{installed_prefix / SITE_PACKAGES}"
    assert_sample_is_audited(prefix / "bin/linkaudit", dakota, PYTHONPATH=paths)


def test_the_hooks_find_the_command_installed_with_them(installed_prefix, build):
    hooks = run_command(
        installed_prefix / "bin/linkaudit", "integrations", "easybuild-hooks"
    ).stdout.strip()
    eb = EasyBuild(build)
    config = eb.write_easyconfig("app", "echo 'int main() {}' | gcc -x c - -o $P/bin/app")
    status, output = eb(config, f"--hooks={hooks}", PATH="/usr/bin:/bin")
    assert status == 0, output
    assert "linkaudit: RECAP  ok=1" in output


def test_the_recipes_follow_pyproject():
    """After a change to the dependencies, run tools/pin_dependencies.py."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    pins = read_bundled_libraries()
    versions = {name: get_pinned_version(path) for name, _, path, _ in pins}
    for requirement in map(Requirement, project["dependencies"]):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier

    easyconfig = Path(PATHS["easybuild-recipe"]).read_text()
    assert set(re.findall("[0-9a-f]{64}", easyconfig)) == {sha256 for *_, sha256 in pins}
    recipe = Path(PATHS["spack-repo"], "packages/py_linkaudit/package.py").read_text()
    python_version = project["requires-python"].removeprefix(">=")
    assert f'depends_on("python@{python_version}"' in recipe
    assert f"('Python', '{python_version}." in easyconfig
    assert f'version("{__version__}")' in recipe
    assert f"linkaudit-{__version__}.tar.gz" in recipe
    assert f"version = '{__version__}'" in easyconfig


def test_easybuild_builds_the_easyconfig(wheel, dakota, build):
    """This machine's Python and compiler replace the modules that it depends on."""
    sources, python = build.dir / "sources", build.dir / "python"
    download_bundled_libraries(sources, create_recipe_python(python))
    modules = ["GCCcore/15.2.0", "binutils/2.45"]
    suffixed = ("binutils/2.45", "hatchling/1.29.0", "Python/3.14.2")
    for module in [*modules, *(f"{name}-GCCcore-15.2.0" for name in suffixed)]:
        name, version = module.split("/")
        variable = name.upper().replace("-", "MIN")
        root = python if name == "Python" else "/usr"
        build.write_file(
            f"eb/modules/all/{module}.lua",
            f'setenv("EBROOT{variable}", "{root}")\n'
            f'setenv("EBVERSION{variable}", "{version.split("-")[0]}")\n'
            + (f'prepend_path("PATH", "{root}/bin")\n' if name == "Python" else ""),
        )
    eb = EasyBuild(build)
    recipe = PATHS["easybuild-recipe"]
    status, output = eb(recipe, f"--sourcepath={sources}", "--fetch", "--logtostdout")
    assert status != 0
    assert "python -m build --sdist" in output
    assert not re.search(r"downloading https://pypi\S*linkaudit", output)

    status, output = eb(recipe, f"--sourcepath={sources}:{wheel.parent}")
    assert status == 0, output
    prefix = eb.prefix / f"software/linkaudit/{__version__}-GCCcore-15.2.0"
    assert_sample_is_audited(prefix / "bin/linkaudit", dakota, PYTHONHOME="/nowhere")


@pytest.mark.parametrize("target", ["demo", "test"])
def test_make_rejects_an_old_python(build, target):
    variables = (f"PYTHON={require_stack('python36')}/bin/python", f"VENV={build.dir}/venv")
    result = run_command(require_tool("make"), target, *variables, cwd=REPOSITORY)
    assert result.returncode == 2
    assert re.search(r"needs Python 3\.14 or later; .* is: Python 3\.6\.", result.stderr)
    assert not (build.dir / "venv").exists()
