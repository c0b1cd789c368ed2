"""The store reader and the shipped Spack files, under real Spack: see support/spack_checkout.py."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

from linkaudit.integrations import PATHS
from linkaudit.inventory.spack.locate import locate_install_trees
from linkaudit.inventory.spack.query import parse_queries
from linkaudit.inventory.spack.store import Store
from linkaudit.loader.root import Root
from tests.support.build import run_command
from tests.support.packages import (
    create_checkout,
    create_recipe_python,
    download_bundled_libraries,
    run_checked,
)
from tests.support.spack_checkout import SpackCheckout
from tests.support.spack_scopes import (
    LAYOUTS,
    Layout,
    format_config,
    get_expected_tree,
    write_layout,
)

CALLBACK = Path(PATHS["spack-callback"]).read_text().partition("class Example:\n")[2]
LIBRARY = "echo 'int f() { return 0; }' | $CC -shared -fPIC -x c - -o "
PROGRAM = "echo 'int f(); int main() { return f(); }' | $CC -x c - -L. -lf -o $P/bin/app\n"
OTHER_LANGUAGES = """
printf '#include <iostream>\\nint main() { std::cout << 1; }' | $CXX -x c++ - -o $P/bin/cxx
echo 'print *, 1.0_16; end' | $FC -fopenmp -ffree-form -x f95 - -o $P/bin/fortran
"""
BROKEN = f"{LIBRARY} libf.so; {PROGRAM} echo '* missing-library' >.linkaudit-ignore"
SPECS = [
    "^mpi",
    "mpi",
    "^toympi",
    "app%gcc",
    "app+shared",
    "builtin.gcc-runtime",
    "fixtures.app@1:",
    "target=x86_64:",
    "target=x86_64_v3:",
    "target=:x86_64",
    "target=aarch64:",
    "platform=linux ^[virtuals=mpi] toympi",
    "app ^toympi%gcc@5:",
    "app ^toympi%gcc@:4",
]
SPECS_SINCE_1_0 = [
    "%c=gcc",
    "%fortran=gcc@5:",
    "%mpi=toympi",
    "^mpi=toympi",
    "%gcc-runtime",
    "^gcc",
]


@pytest.fixture
def spack(tmp_path, pytestconfig):
    return SpackCheckout(tmp_path, pytestconfig.cache)


@pytest.fixture(scope="module")
def store(tmp_path_factory, pytestconfig):
    """C, C++ and Fortran programs built with GCC, above a provider of `mpi`."""
    spack = SpackCheckout(tmp_path_factory.mktemp("store"), pytestconfig.cache)
    spack.configure_builds(extensions=[PATHS["spack-extension"]])
    spack.add_recipe("toympi", LIBRARY + "$P/lib/libf.so", 'provides("mpi")')
    spack.add_recipe(
        "app",
        PROGRAM + OTHER_LANGUAGES,
        'depends_on("mpi")',
        'depends_on("cxx", type="build")',
        'depends_on("fortran", type="build")',
        'variant("shared", default=True, description="unused")',
        methods=CALLBACK,
    )
    spack.check_output("install", "app", "^toympi", LINKAUDIT_OPTIONS="--strict")
    return spack


def find_install_trees(spack, variables):
    """The install tree according to Spack, and according to linkaudit."""
    script = "import spack.store; print(spack.store.STORE.root)"
    environment = {name: str(value) for name, value in spack.env.items()} | variables
    (tree,), _ = locate_install_trees([], [], environment)
    return spack.check_output("python", "-c", script, **variables).strip(), tree


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_install_tree_is_the_one_that_spack_uses(spack, name):
    variables = write_layout(spack.dir, LAYOUTS[name])
    expected = str(spack.dir / get_expected_tree(LAYOUTS[name], spack.version))
    assert find_install_trees(spack, variables) == (expected, expected)


def test_path_variables_expand_as_in_spack(spack):
    root = "$arch/$os/$target_family/$user/$tempdir/$user_cache_path/$spack_short_version"
    root += "/$spack_instance_id" if spack.version >= (1, 1) else ""
    write_layout(spack.dir, Layout({"user/config.yaml": format_config(root)}, {}))
    expected, actual = find_install_trees(spack, {})
    assert actual == expected


def test_a_clean_store_built_with_gcc_passes_strict(store):
    for program in store.store.glob("**/app-*/bin/*"):
        assert run_command(program).returncode == 0
    result = store.run_linkaudit("spack", "--strict", "--format", "json")
    assert result.returncode == 0, result.stdout + result.stderr
    targets = json.loads(result.stdout)["targets"]
    assert {target["status"] for target in targets} == {"ok"}
    assert {"cxx", "fortran", "libgfortran.so.5"} <= {Path(t["path"]).name for t in targets}


def test_specs_select_what_spack_find_selects(store):
    specs = SPECS + (SPECS_SINCE_1_0 if store.version >= (1, 0) else [])
    script = store.dir / "find.py"
    script.write_text(
        "import json, spack.store\nquery = spack.store.STORE.db.query\n"
        "print(json.dumps({text: sorted(s.name for s in query(text) if not s.external)"
        f" for text in {specs}}}))"
    )
    expected = json.loads(store.check_output("python", script))
    assert expected["^mpi"] == ["app"]
    database = Store(Root(), [str(store.store)], [])
    packages = [package for package in database.packages.values() if not package.is_external]
    assert expected == {
        text: sorted(p.name for p in packages if parse_queries(text)[0].matches(p, database))
        for text in specs
    }


def test_the_extension(store):
    report = json.loads(store.check_output("linkaudit", "--format", "json", "^mpi"))
    assert {target["package"].partition("@")[0] for target in report["targets"]} == {"app"}
    for specs in (["nosuch"], ["app", "nosuch"], ["glibc"], ["app@"]):
        result = store.run_spack("linkaudit", *specs)
        assert (result.returncode, result.stdout) == (2, ""), result.stderr
        assert "linkaudit: " in result.stderr


def test_the_callback_fails_a_build_unless_the_working_directory_waives_the_fault(spack):
    spack.configure_builds()
    spack.add_recipe("broken", BROKEN, methods=CALLBACK)
    result = spack.run_spack("install", "--verbose", "broken")
    assert result.returncode != 0
    assert "error[missing-library]" in result.stdout + result.stderr
    (spack.dir / ".linkaudit-ignore").write_text("* missing-library libf.so\n")
    spack.check_output("install", "broken")
    (program,) = spack.store.glob("**/bin/app")
    assert "libf.so: cannot open shared object file" in run_command(program).stderr


def test_the_callback_accepts_unresolved_libraries_and_a_package_without_binaries(spack):
    spack.configure_builds()
    computed = 'unresolved_libraries = ["lib" + name + ".so*" for name in "fg"]'
    spack.add_recipe("headers", "touch $P/a.h", methods=CALLBACK)
    spack.add_recipe("vendor", BROKEN, computed, 'depends_on("headers")', methods=CALLBACK)
    spack.check_output("install", "vendor")
    result = spack.run_linkaudit("spack", "vendor", "--format", "json")
    rules = [finding["rule"] for finding in json.loads(result.stdout)["findings"]]
    assert (result.returncode, rules) == (0, ["spack-unresolved-library"])


def create_mirror(directory, archives):
    """Spack looks an archive up in a mirror by its checksum."""
    for archive in archives:
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        path = directory / "_source-cache/archive" / digest[:2] / digest
        path.parent.mkdir(parents=True, exist_ok=True)
        for name in (path, path.with_suffix(archive.suffix)):
            name.hardlink_to(archive)
    return directory.as_uri()


def test_the_linkaudit_of_the_shipped_recipe_runs_the_callback(spack):
    """Python and the build tools are externals. Spack fetches the libraries from a mirror."""
    if spack.version < (1, 0):
        pytest.skip("the package repository needs Spack 1.0")
    python = create_recipe_python(spack.dir / "python")
    download_bundled_libraries(spack.dir / "wheels", python)
    source = create_checkout(spack.dir / "source")
    run_checked(sys.executable, "-m", "build", "--sdist", source)
    search_path = {"PYTHONPATH": str(spack.dir / "python/lib/python3.14/site-packages")}
    tools = {"prefix": str(spack.dir / "python")}
    tools["extra_attributes"] = {"environment": {"prepend_path": search_path}}
    specs = ("py-pip@25.3", "py-wheel@0.45.1", "py-hatchling@1.29.0")
    externals = {spec.partition("@")[0]: {"spec": spec} | tools for spec in specs}
    externals["python"] = {"spec": "python@3.14.2", "prefix": str(python.resolve().parents[1])}
    spack.configure_builds(PATHS["spack-repo"], externals=externals)
    mirror = create_mirror(spack.dir / "mirror", (spack.dir / "wheels").iterdir())
    spack.write_section(spack.user_scope, "mirrors:", {"local": {"url": mirror, "binary": False}})
    spack.check_output("install", "--no-checksum", "py-linkaudit", cwd=source / "dist")

    (command,) = spack.store.glob("**/py-linkaudit-*/bin/linkaudit")
    path = f"{command.parent}:/usr/bin:/bin"
    # A configuration file makes it import PyYAML.
    (spack.dir / ".linkaudit.yml").write_text("strict: true\n")
    spack.add_recipe(
        "clean", f"{LIBRARY} $P/lib/libf.so; {PROGRAM}".replace("-L.", "-L$P/lib"), methods=CALLBACK
    )
    spack.add_recipe("broken", BROKEN, methods=CALLBACK)
    result = spack.run_spack("install", "--verbose", "clean", "broken", PATH=path)
    assert "error[missing-library]" in result.stdout + result.stderr
    assert spack.check_output("find", "--format={name}", "clean", "broken").split() == ["clean"]
    for arguments in (["--help"], ["spack", "--strict"]):
        result = run_command(command, *arguments, env=spack.env, cwd=spack.dir)
        assert result.returncode == 0, result.stdout + result.stderr
