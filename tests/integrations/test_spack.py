"""The Spack files, with a mock of the few parts of Spack that they call and the real command.

These run everywhere. test_spack_checkout.py runs the same files under real Spack.
"""

import argparse
import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Fake

import pytest

from linkaudit.integrations import PATHS
from tests.support.components import require_tool
from tests.support.spack import SpackStore


class SpackError(Exception):
    pass


class Executable:
    def __init__(self, name, required):
        self.path = require_tool(name)

    def __call__(self, *arguments, output, fail_on_error):
        assert (output, fail_on_error) == (str, False)
        result = subprocess.run([self.path, *arguments], stdout=subprocess.PIPE, text=True)
        self.returncode = result.returncode
        return result.stdout


def install_modules(monkeypatch, modules):
    spack_package = Fake(
        **{name.split(".")[1]: module for name, module in modules.items() if name.count(".") == 1}
    )
    for name, module in (modules | {"spack": spack_package}).items():
        monkeypatch.setitem(sys.modules, name, module)


def create_fake_spec(spec):
    return Fake(
        prefix=spec.prefix,
        external="external" in spec.node,
        dag_hash=lambda: spec.hash,
        satisfies=lambda name: name == spec.node["name"],
        traverse=lambda root, deptype: map(create_fake_spec, spec.needs),
        dependencies=lambda deptype: [*map(create_fake_spec, spec.needs)],
    )


@pytest.fixture
def spack(build, monkeypatch):
    """Runs `spack linkaudit ARGUMENTS` on a store with one clean and one broken package."""
    store, upstream = SpackStore(build), SpackStore(build, "upstream")
    base = upstream.add("base")
    library = upstream.compile_library(base, "libf.so")
    clean, broken = store.add("clean", needs=[base]), store.add("broken", needs=[base])
    store.compile_program(clean, library)
    store.compile_program(broken, library, rpath=False)
    all_specs = [base, clean, broken, store.add("slurm", external=Path("/usr"))]

    def add_common_arguments(parser, names):
        assert names == ["constraint"]
        parser.add_argument("constraint", nargs=argparse.REMAINDER)

    modules = {
        "spack.error": Fake(SpackError=SpackError, SpecSyntaxError=SyntaxError),
        "spack.store": Fake(STORE=Fake(root=str(store.dir), upstreams=[Fake(root=upstream.dir)])),
        "spack.cmd.common": Fake(arguments=Fake(add_common_arguments=add_common_arguments)),
    }
    install_modules(monkeypatch, modules | {"spack.cmd": Fake(parse_specs=list)})
    monkeypatch.setenv("LINKAUDIT_COMMAND", require_tool("linkaudit"))
    monkeypatch.chdir(build.dir)
    extension = runpy.run_path(f"{PATHS['spack-extension']}/linkaudit/cmd/linkaudit.py")
    assert {"description", "section", "level"} <= extension.keys()

    def run_extension(*arguments):
        parser = argparse.ArgumentParser()
        extension["setup_parser"](parser)
        args = parser.parse_args(arguments)
        args.specs = lambda: [
            create_fake_spec(spec)
            for spec in all_specs
            if not args.constraint or spec.node["name"] in args.constraint
        ]
        return extension["linkaudit"](parser, args)

    return run_extension


def test_the_extension_audits_the_packages_of_the_store(spack, capfd):
    assert spack("--format", "json") == 1
    report = json.loads(capfd.readouterr().out)
    assert report["recap"] == {"ok": 1, "warning": 0, "failed": 1, "skipped": 0}
    (finding,) = report["findings"]
    assert finding["packages"][0].startswith("broken@1.0/")


def test_the_extension_takes_specs_and_options(spack, monkeypatch):
    assert spack("clean") == 0
    assert spack("broken") == 1
    monkeypatch.setenv("LINKAUDIT_OPTIONS", "--warn-list missing-library")
    assert spack("broken") == 0


def test_the_extension_exits_with_2_if_it_cannot_audit(spack, monkeypatch, capfd):
    for specs in (["slurm"], ["nosuch"], ["clean", "nosuch"]):
        assert spack(*specs) == 2
        assert f"no installed package matches {specs[-1]}" in capfd.readouterr().err
    monkeypatch.setenv("LINKAUDIT_COMMAND", "/nowhere")
    assert spack() == 2
    assert "/nowhere: no such command" in capfd.readouterr().err


def test_the_extension_audits_an_upstream_package_that_is_named(spack, capfd):
    assert spack("--format", "json", "base", "clean") == 0
    assert json.loads(capfd.readouterr().out)["recap"]["ok"] == 2


def test_the_callback(build, monkeypatch):
    store = SpackStore(build)
    base = store.add("base")
    spec = store.add("app", needs=[base])
    store.database.unlink()
    modules = {
        "spack.package": Fake(which=Executable, run_after=lambda phase: lambda method: method),
        "spack.error": Fake(InstallError=SpackError),
        "spack.paths": Fake(spack_working_dir=build.dir),
        "spack.store": Fake(STORE=Fake(root=store.dir)),
    }
    install_modules(monkeypatch, modules)
    callback = runpy.run_path(PATHS["spack-callback"])["Example"].audit_links
    staged = build.compile_library("stage/libf.so", "int f() { return 0; }")
    installed = store.compile_library(base, "libf.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(installed.parent))
    monkeypatch.chdir(staged.parent)
    build.write_file("stage/.linkaudit-ignore", "* missing-library\n")
    recipe = Fake(stage=Fake(path=staged.parent), prefix=spec.prefix, spec=create_fake_spec(spec))

    store.compile_program(spec, installed)
    callback(recipe)
    store.compile_program(spec, staged)
    with pytest.raises(SpackError) as raised:
        callback(Fake(pkg=recipe))  # a builder
    _, message, fix = str(raised.value).splitlines()
    assert message == "error[missing-library]: libf.so is not found"
    assert fix.split()[:4] == ["fix", "relink", "app", "with"]
    assert fix.endswith(f"-rpath,{installed.parent}")
    assert Path.cwd() == staged.parent

    waivers = build.write_file(".linkaudit-ignore", "* missing-library\n")
    callback(recipe)
    waivers.unlink()
    recipe.unresolved_libraries = ["libf.*"]
    callback(recipe)
