"""Whatever is damaged, hidden, excluded or switched off, "ok" and "safe" files really load.

Each seed copies a generated installation several times, mutates each copy, and audits them all
with one random selection of rules. The real loader gives the expected result.
"""

import os
import random
import shutil
import sys
from collections import Counter

import pytest

from linkaudit.report.document import read_report
from linkaudit.results.upgrade import plan
from tests.support.build import Build, run_command
from tests.support.components import require_package_file
from tests.support.modules import TOOLS, ModuleTree, get_unit_statuses
from tests.support.permissions import WITHOUT_DAC_OVERRIDE

SEED_COUNT = int(os.environ.get("LINKAUDIT_SEED_COUNT", "6"))
DEPENDENCIES = {"a": "", "b": "a", "c": "a", "d": "bc", "e": ""}
RULE_IDS = [
    *("missing-library", "missing-symbol", "missing-version", "unloadable-library"),
    *("damaged-file", "dangling-symlink", "needs-host", "module-load-failed"),
    *("scheduler-library-stale", "loader"),
]
DLOPEN = "void *dlopen(); int main(int count, char **words) { return !dlopen(words[1], 2); }"
SLURM_PROGRAM = "long slurm_api_version(void); int main(void) { return !slurm_api_version(); }"
CLI = [*WITHOUT_DAC_OVERRIDE, sys.executable, "-m", "linkaudit"]
NO_CONFIGURATION = {"HOME": "/nonexistent", "LINKAUDIT_SITE_CONFIG": os.devnull}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Relocatable packages under apps/, each with a program, a versioned library and a plugin."""
    build = Build(tmp_path_factory.mktemp("template").resolve())
    require_package_file("/usr/lib/x86_64-linux-gnu/libslurm.so.38", "libslurm-dev")
    for name, dependencies in DEPENDENCIES.items():
        libraries = {key: build.dir / f"apps/{key}/lib/lib{key}.so.1" for key in DEPENDENCIES}
        flags = [f"-Wl,-z,now,-rpath,$ORIGIN/../../{key}/lib" for key in name + dependencies]
        source = f"int {name}(void) {{ return {'() + '.join([*dependencies, '0'])}; }}"
        needed, versions = map(libraries.get, dependencies), "V1 { global: *; };"
        library = build.compile_library(
            libraries[name], source, *flags, *needed, versions=versions, rpath=False
        )
        library.symlink_to(library.rename(f"{library}.0").name)
        for path, options in ((f"bin/{name}", []), ("lib/plugin.so", ["-shared", "-fPIC"])):
            source = f"int main(void) {{ return {name}(); }}"
            build.compile_program(
                f"apps/{name}/{path}", source, *flags, *options, library, rpath=False
            )
    build.compile_library("no-symbol.so", "int other;", versions="V1 { global: *; };")
    build.compile_library("no-version.so", "int a, b, c, d, e;", versions="V2 { global: *; };")
    build.compile_program("slurm-client", SLURM_PROGRAM, "-lslurm")
    build.compile_program("dlopen", DLOPEN)
    build.write_file("upgraded/libslurm.so.38", "")
    return build.dir


def list_files(directory):
    """The paths that are, or link to, programs and libraries."""
    return sorted([*directory.glob("**/bin/*"), *directory.glob("**/lib/*")])


def mutate_installation(rng, template, directory):
    """Apply up to two mutations. Returns the options that exclude files."""
    options = []
    for path in rng.sample(list_files(directory), rng.choice([0, 1, 1, 2])):
        mutation = rng.choice(["remove", "empty", "zero", "truncate", "replace", "hide", "hide"])
        if not path.exists():
            continue
        content = path.read_bytes()
        if mutation == "remove":
            path.unlink()
        elif mutation == "hide":
            hidden = rng.choice([path, path.parent, path.parent.parent])
            hidden.chmod(rng.choice([0, 0o111, 0o444]) if hidden.is_dir() else 0)
            break  # a later mutation might lack permission
        elif mutation == "replace":
            if path.name.startswith("lib"):
                shutil.copy(template / rng.choice(["no-symbol.so", "no-version.so"]), path)
        else:
            contents = {"empty": b"", "zero": bytes(len(content)), "truncate": content[:5000]}
            path.write_bytes(contents[mutation])
        if rng.random() < 0.3:
            options += ["--exclude", rng.choice([path, path.parent])]
    return options


def select_rules(rng, seed):
    """Options that switch rules off, for two seeds in three."""
    rule_ids = rng.sample(RULE_IDS, rng.randint(1, 3)) if seed % 3 else []
    return [word for rule_id in rule_ids for word in ("--skip-list", rule_id)]


def run_audit(directory, *arguments, env=None):
    output = directory / "report.json"
    result = run_command(*CLI, *arguments, "-j1", "-o", output, env=NO_CONFIGURATION | (env or {}))
    assert output.exists(), result.stderr
    return read_report(str(output))


def can_load(template, path, env=None):
    command = [path] if path.parent.name == "bin" else [template / "dlopen", path]
    # Through env, which reports a missing file as an exit status. An empty script would succeed.
    result = run_command(*WITHOUT_DAC_OVERRIDE, "env", *command, env=env)
    return result.returncode == 0 and path.stat().st_size > 0


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_every_ok_or_safe_file_loads(template, build, seed):
    rng, apps = random.Random(seed), build.dir / "apps"
    options = [*select_rules(rng, seed), "--assume", "slurm=25.05"]
    paths = []
    for index in range(8):
        copy = shutil.copytree(template / "apps", apps / str(index), symlinks=True)
        shutil.copy(template / "slurm-client", copy / "e/bin")
        paths += list_files(copy)
        options += mutate_installation(rng, template, copy)
    report = run_audit(build.dir, "check", apps, *options)
    status_by_path = {target.path: status for target, status in report.get_statuses().items()}
    safe_paths = plan(report.upgrade, report.targets).safe
    assert Counter(status_by_path.values())["ok"] > 0
    upgraded = {"LD_LIBRARY_PATH": template / "upgraded"}
    for path in paths:
        status = status_by_path.get(str(path))
        if str(path) in safe_paths:
            assert can_load(template, path, upgraded), f"{path} is safe under {options}"
        elif status == "ok":
            assert can_load(template, path), f"{path} is ok under {options}"
        elif status is None and os.path.lexists(path):
            # A file without a status is a link to an audited file, or below a skipped directory.
            covering_paths = map(str, [os.path.realpath(path), *path.parents])
            assert any(map(status_by_path.get, covering_paths)), f"{path} is lost under {options}"


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_every_ok_or_safe_module_works(template, build, seed):
    rng, tree = random.Random(seed), ModuleTree(build.dir, TOOLS[seed % 2])
    options = [*select_rules(rng, seed), "--assume", "slurm=25.05"]
    own_files, reachable_files = {}, {}
    for index in range(2):
        copy = shutil.copytree(template / "apps", build.dir / f"apps{index}", symlinks=True)
        if rng.random() < 0.5:
            shutil.copy(template / "slurm-client", copy / rng.choice("bce") / "bin")
        (copy / "scripts/bin").mkdir(parents=True)
        modulefiles = []
        # `e` links nothing of `c`, and `scripts` has no ELF file, but both may run its program.
        for name, dependencies in (DEPENDENCIES | {"e": "c", "scripts": "e"}).items():
            module, loads = f"{name}{index}/1", [f"{key}{index}/1" for key in dependencies]
            modulefiles.append(tree.add(module, prefix=copy / name, loads=loads))
            own_files[module] = list_files(copy / name)
            reachable_files[module] = set(own_files[module]).union(*map(reachable_files.get, loads))
        options += mutate_installation(rng, template, copy)
        if rng.random() < 0.4:
            modulefile = rng.choice(modulefiles)
            rng.choice([modulefile.unlink, lambda file=modulefile: file.chmod(0)])()
    names = ["scripts*", "d*"] if rng.random() < 0.4 else []
    report = run_audit(build.dir, "modules", *names, *options, env=tree.env)

    def can_load_module(module):
        script = f'eval "$({tree.command} bash load {module})" && echo ":$LOADEDMODULES:"'
        result = run_command(*WITHOUT_DAC_OVERRIDE, "bash", "-c", script, env=tree.env)
        return f":{module}:" in result.stdout

    assert report.targets
    for target, status in report.get_statuses().items():
        if status == "ok" and target.path in map(str, own_files[target.unit]):
            assert can_load(template, build.dir / target.path), f"{target} is ok under {options}"
    for module, status in get_unit_statuses(report).items():
        assert status != "ok" or can_load_module(module), f"{module} is ok under {options}"
    upgraded = {"LD_LIBRARY_PATH": template / "upgraded"}
    for module in plan(report.upgrade, report.targets).safe:
        assert can_load_module(module), f"{module} is safe under {options}"
        for path in filter(os.path.lexists, reachable_files[module]):
            assert can_load(template, path, upgraded), f"{module} is safe under {options}: {path}"
