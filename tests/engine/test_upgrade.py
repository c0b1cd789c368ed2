"""The upgrade plan, against what really stops working."""

import json
import shlex
import shutil
import sys

import pytest

from linkaudit.engine.session import Session
from linkaudit.results.upgrade import plan as create_plan
from tests.support.build import Build, run_cli, run_command
from tests.support.build import audit_paths as audit_paths
from tests.support.components import require_component, require_package_file, require_tool
from tests.support.modules import ModuleTree, create_package, get_unit_statuses
from tests.support.spack import SpackStore

SYSTEM = "/usr/lib/x86_64-linux-gnu"
MPI_PROGRAM = """#include <mpi.h>
int main(void) { int major, minor; return MPI_Get_version(&major, &minor); }"""
SLURM_LIBRARY = "long slurm_api_version(void); int f(void) { return !slurm_api_version(); }"
CALLS_F = "int f(void); int main(void) { return f(); }"
# An overlay copies this node's root without using disk space, and is removed with the namespace.
UPGRADED_NODE_SCRIPT = """set -e
mount -t tmpfs none "$1"; cd "$1"; mkdir upper work root
mount -t overlay none -o lowerdir=/,upperdir=upper,workdir=work root
rm -rf "root$2" root/usr/lib/x86_64-linux-gnu/libslurm.so*
"""


class Site:
    """Real MPIs and what is built on them, each with a command that shows whether it works."""

    def __init__(self, build):
        self.build, self.tree, self.commands = build, ModuleTree(build.dir), {}
        mpich = require_package_file(f"{SYSTEM}/libmpich.so.12", "libmpich-dev")
        openmpi = require_package_file(f"{SYSTEM}/libmpi.so.40", "libopenmpi-dev")
        require_package_file(f"{SYSTEM}/libslurm.so.38", "libslurm-dev")
        # Debian's MPICH needs libslurm in its launcher alone, and its Open MPI not at all.
        plain = self.add_mpi("mpich", mpich, "mpiexec.hydra")
        other = self.add_mpi("openmpi", openmpi, "orterun")
        # As when MPICH is configured to be started by Slurm.
        self.slurm_mpi = self.add_mpi("zmpich-slurm", mpich, "mpichversion")
        assert (
            run_command(
                require_tool("patchelf"), "--add-needed", "libslurm.so.38", self.slurm_mpi
            ).returncode
            == 0
        )
        mpich_flags = ["-I/usr/include/x86_64-linux-gnu/mpich"]
        self.add("on-mpich", MPI_PROGRAM, *mpich_flags, plain, loads=["mpich/1"])
        self.commands["on-mpich/1"] = "mpiexec.hydra --version && on-mpich"
        self.add(
            "on-openmpi", MPI_PROGRAM, f"-I{SYSTEM}/openmpi/include", other, loads=["openmpi/1"]
        )
        self.add("on-tied", MPI_PROGRAM, *mpich_flags, self.slurm_mpi, loads=["zmpich-slurm/1"])
        scr = build.compile_library(
            "apps/scr/lib/libscr.so", SLURM_LIBRARY, self.slurm_mpi, "-lslurm"
        )
        self.add("scr", CALLS_F, scr, loads=["zmpich-slurm/1"])
        self.add("on-scr", CALLS_F, scr, loads=["scr/1"])
        self.add("on-pmi", "int main(void) { return 0; }", "-lpmi", "-lpmi2")

    def add_mpi(self, name, library, launcher):
        prefix = self.build.dir / "apps" / name
        for part, file in (("lib", library), ("bin", require_tool(launcher))):
            (prefix / part).mkdir(parents=True)
            shutil.copy(file, prefix / part)
        self.tree.add(f"{name}/1", prefix=prefix)
        self.commands[f"{name}/1"] = f"{launcher} --version"
        return prefix / "lib" / library.name

    def add(self, name, source, *flags, loads=()):
        self.build.compile_program(f"apps/{name}/bin/{name}", source, *flags, rpath=False)
        self.tree.add(f"{name}/1", prefix=self.build.dir / "apps" / name, loads=loads)
        self.commands[f"{name}/1"] = name

    def run_on_upgraded_node(self, script):
        require_component(
            run_command("unshare", "--mount", "true").returncode == 0,
            "permission to make namespaces",
        )
        (image := self.build.dir / "image").mkdir(exist_ok=True)
        arguments = ["bash", "-c", UPGRADED_NODE_SCRIPT + script, "-", image, self.build.dir]
        result = run_command("unshare", "--mount", *arguments, env=self.tree.env)
        assert result.returncode in (0, 1), result.stderr
        return result.stdout

    def list_failing_modules(self, commands=None):
        """The modules whose command fails on the upgraded node."""
        script = 'mkdir -p "root$2"; mount --bind "$2" "root$2"; mount --rbind /dev root/dev\n'
        for name, command in (commands or self.commands).items():
            load = f'eval "$({self.tree.command} bash load {name})" && {command}'
            script += f"chroot root bash -c {shlex.quote(load)} >&2 || echo {name}\n"
        return set(self.run_on_upgraded_node("PATH=$PATH:/usr/sbin; " + script).split())

    def get_plan(self, *arguments):
        return json.loads(run_cli(*arguments, "-f", "json", env=self.tree.env).stdout)["plan"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(Build(tmp_path_factory.mktemp("site").resolve()))


def summarize_plan(plan):
    return {
        "rebuild": [(step["name"], step["after"]) for step in plan["rebuild"]],
        "cured": {entry["name"]: entry["by"] for entry in plan["cured"]},
        **{key: plan[key] for key in ("safe", "broken", "unchecked")},
    }


EXPECTED = {
    "rebuild": [("mpich/1", []), ("zmpich-slurm/1", []), ("scr/1", ["zmpich-slurm/1"])],
    "cured": {
        "on-mpich/1": ["mpich/1"],
        "on-scr/1": ["zmpich-slurm/1", "scr/1"],
        "on-tied/1": ["zmpich-slurm/1"],
    },
    "safe": ["on-openmpi/1", "on-pmi/1", "openmpi/1"],
    "broken": [],
    "unchecked": [],
}


def test_the_plan_names_exactly_what_stops_working(site):
    for name, command in site.commands.items():
        assert site.tree.run(name, "sh", "-c", command).returncode == 0
    audit = f"{shlex.quote(sys.executable)} -m linkaudit modules --sysroot root -f json"
    plan = summarize_plan(json.loads(site.run_on_upgraded_node(audit))["plan"])
    assert site.list_failing_modules() == {*dict(plan["rebuild"]), *plan["cured"]}
    assert plan == EXPECTED


def test_assuming_a_release_gives_the_same_plan(site):
    assert summarize_plan(site.get_plan("modules", "--assume", "slurm=25.05")) == EXPECTED


def test_a_program_whose_launcher_breaks_is_safe_under_srun(site):
    assert site.list_failing_modules({"on-mpich/1": "on-mpich"}) == set()
    arguments = ["modules", "on-mpich", "on-tied", "--assume", "slurm=25.05"]
    cured = site.get_plan(*arguments)["cured"]
    assert {c["name"]: c["launcher_only"] for c in cured} == {
        "on-mpich/1": True,
        "on-tied/1": False,
    }
    assert site.get_plan(*arguments, "--launch", "srun")["safe"] == ["on-mpich/1"]


def test_a_waiver_makes_nothing_safe(site, build):
    waivers = build.write_file("waivers", "* scheduler-library-stale\n* missing-library\n")
    assert (
        summarize_plan(site.get_plan("modules", "--assume", "slurm=25.05", "-i", waivers))
        == EXPECTED
    )


def test_assuming_the_installed_release_breaks_nothing(site):
    assert site.get_plan("modules", "--assume", "slurm=22.05")["safe"] == sorted(site.commands)


def test_rebuilding_a_step_cures_what_the_plan_says(site):
    before = site.tree.dir.with_name("saved.so")
    shutil.copy(site.slurm_mpi, before)
    try:
        shutil.copy(f"{SYSTEM}/libmpich.so.12", site.slurm_mpi)
        assert site.list_failing_modules() == {"mpich/1", "on-mpich/1", "scr/1", "on-scr/1"}
    finally:
        shutil.copy(before, site.slurm_mpi)


def test_merged_shards_give_the_same_plan(site, tmp_path):
    arguments = ["modules", "--assume", "slurm=25.05"]
    shards = [tmp_path / f"{index}.json" for index in (1, 2, 3)]
    for shard in shards:
        run_cli(*arguments, "--shard", f"{shard.stem}/3", "-o", shard, env=site.tree.env)
    assert summarize_plan(site.get_plan("report", *shards)) == EXPECTED
    text = run_cli("report", *shards).stdout
    assert "  rebuild 3           scr/1, after zmpich-slurm/1\n" in text
    assert "  cured               on-tied/1: by rebuilding zmpich-slurm/1\n" in text
    assert "PLAN  rebuild=3  cured=3  safe=3  broken=0  unchecked=0\n" in text


def test_one_module_is_cured_by_a_module_that_was_not_audited(site):
    plan = summarize_plan(site.get_plan("modules", "on-scr", "--assume", "slurm=25.05"))
    assert plan["rebuild"] == EXPECTED["rebuild"][1:]
    assert plan["cured"] == {"on-scr/1": ["zmpich-slurm/1", "scr/1"]}


def test_check_plans_file_by_file(site, build):
    library = build.compile_library("lib/libtied.so", SLURM_LIBRARY, "-lslurm")
    user, plain = (
        build.compile_program("user", CALLS_F, library),
        build.compile_program("plain", "int main(){}"),
    )
    plan = summarize_plan(site.get_plan("check", build.dir, "--assume", "slurm=25.05"))
    assert plan["rebuild"] == [(str(library), [])]
    assert (plan["cured"], plan["safe"]) == ({str(user): [str(library)]}, [str(plain)])


def test_an_image_s_own_software_gets_no_plan(build):
    (tools := build.dir / "tools").mkdir()
    build.compile_program(f"image{tools}/new", "int main(void) {}", "-static")
    result = run_cli(tools, "--sysroot", build.dir / "image", "-f", "json")
    document = json.loads(result.stdout)
    assert (len(document["targets"]), document.get("plan")) == (1, None)


def test_what_links_a_private_library_of_slurm_is_rebuilt(site, build):
    private = require_package_file(f"{SYSTEM}/slurm-wlm/libslurmfull.so", "slurm-wlm-basic-plugins")
    program = build.compile_program("tool", SLURM_LIBRARY + CALLS_F, private)
    plan = summarize_plan(site.get_plan("check", program, "--assume", "slurm=25.05"))
    assert plan["rebuild"] == [(str(program), [])]


def test_spack_plans_by_package(site, build):
    store = SpackStore(build)
    tied = store.add("tied", needs=[store.add("slurm", "22.05.8", external="/usr")])
    user, plain = store.add("user", needs=[tied]), store.add("plain")
    store.compile_program(
        user, store.compile_library(tied, "libtied.so", "-lslurm", source=SLURM_LIBRARY)
    )
    store.compile_program(plain, source="int main(){}")
    # A recipe's `unresolved_libraries` must not make a package look safe.
    recipe = 'class Tied:\n    unresolved_libraries = ["*"]\n'
    build.write_file(tied.prefix / ".spack/repos/builtin/packages/tied/package.py", recipe)
    audit = f"{shlex.quote(sys.executable)} -m linkaudit spack --store {store.dir} -f json"
    for plan in (
        site.get_plan("spack", "--store", store.dir, "--assume", "slurm=25.05"),
        site.get_plan("spack", "user", "plain", "--store", store.dir, "--assume", "slurm=25.05"),
        json.loads(site.run_on_upgraded_node(f"{audit} --sysroot root"))["plan"],
    ):
        assert summarize_plan(plan)["rebuild"] == [(tied.label, [])]
        assert summarize_plan(plan)["cured"] == {user.label: [tied.label]}
        assert plan["safe"] == [plain.label]


def test_what_is_broken_or_unknown_today_is_never_safe(site, build):
    tree = ModuleTree(build.dir)
    tree.add("good/1", prefix=create_package(build, "good"))
    tree.add("bad/1", prefix=create_package(build, "bad", broken=True))
    tree.add("fails/1", loads=["absent"])
    tree.add("empty/1")
    arguments = ["modules", "--modulepath", tree.dir / "Core", "--assume", "slurm=25.05"]
    assert summarize_plan(site.get_plan(*arguments)) == {
        "rebuild": [],
        "cured": {},
        "safe": ["good/1"],
        "broken": ["bad/1"],
        "unchecked": ["empty/1", "fails/1"],
    }
    assert site.get_plan(*arguments, "-x", "scheduler-library")["safe"] == []


def test_a_module_without_programs_inherits_the_group_of_its_dependencies(build):
    require_package_file(f"{SYSTEM}/libslurm.so.38", "libslurm-dev")
    tree = ModuleTree(build.dir)
    build.compile_library("apps/mpi/lib/libmine.so", SLURM_LIBRARY, "-lslurm")
    build.write_file("apps/scripts/bin/go", "#!/bin/sh")
    tree.add("mpi/1", prefix=build.dir / "apps/mpi")
    tree.add("toolchain/1", loads=["mpi/1"])
    tree.add("scripts/1", prefix=build.dir / "apps/scripts", loads=["toolchain/1"])
    tree.add("alone/1", prefix=build.dir / "apps/scripts")
    result = run_cli("modules", "--assume", "slurm=25.05", "-f", "json", env=tree.env)
    plan = json.loads(result.stdout)["plan"]
    assert plan["cured"] == [
        {"name": name, "by": ["mpi/1"], "launcher_only": False}
        for name in ("scripts/1", "toolchain/1")
    ]
    assert plan["safe"] == ["alone/1"]


def get_plan(tree, *arguments):
    return summarize_plan(
        json.loads(run_cli(*arguments, "-f", "json", env=tree.env).stdout)["plan"]
    )


def get_groups(plan):
    """The group of each name."""
    groups = {name: key for key in ("cured", "safe", "broken", "unchecked") for name in plan[key]}
    return groups | {name: "rebuild" for name, _ in plan["rebuild"]}


@pytest.fixture(scope="module")
def layered_tree(tmp_path_factory):
    """For each state, a module in it, scripts that load that, and an unrelated program on top."""
    require_package_file(f"{SYSTEM}/libslurm.so.38", "libslurm-dev")
    build = Build(tmp_path_factory.mktemp("layers").resolve())
    tree = ModuleTree(build.dir)
    build.compile_program("apps/stale/bin/stale", SLURM_LIBRARY + CALLS_F, "-lslurm")
    (
        create_package(build, "good"),
        create_package(build, "bad", broken=True),
        create_package(build, "hidden"),
    )
    for state in ("stale", "good", "bad", "hidden", "gone"):
        tree.add(f"{state}/1", prefix=build.dir / "apps" / state)
        build.write_file(f"apps/{state}-scripts/bin/go", f"#!/bin/sh\nexec {state}\n").chmod(0o755)
        scripts = build.dir / f"apps/{state}-scripts"
        tree.add(f"{state}-scripts/1", prefix=scripts, loads=[f"{state}/1"])
        tree.add(f"{state}-bundle/1", loads=[f"{state}-scripts/1"])
        tree.add(
            f"{state}-top/1", prefix=create_package(build, f"{state}top"), loads=[f"{state}-bundle"]
        )
    return tree


LAYER_OPTIONS = ["--assume", "slurm=25.05", "--exclude", "libhidden.so"]
LAYER_GROUPS = {
    f"{state}{layer}/1": group
    for state, group in [
        *[("stale", "cured"), ("good", "safe"), ("bad", "broken")],
        *[("hidden", "unchecked"), ("gone", "unchecked")],
    ]
    for layer in ("", "-scripts", "-bundle", "-top")
} | {"stale/1": "rebuild"}


def test_faults_and_uncertainty_propagate_to_dependents(layered_tree):
    for state, works in (("good", True), ("bad", False), ("gone", False)):
        assert (layered_tree.run(f"{state}-top", "go").returncode == 0) == works
    assert get_groups(get_plan(layered_tree, "modules", *LAYER_OPTIONS)) == LAYER_GROUPS


def test_propagation_crosses_shards(layered_tree, tmp_path):
    shards = [tmp_path / f"{index}.json" for index in (1, 2, 3)]
    for shard in shards:
        options = [*LAYER_OPTIONS, "--shard", f"{shard.stem}/3", "-o", shard]
        run_cli("modules", *options, env=layered_tree.env)
        safe_names = json.loads(shard.read_text())["plan"]["safe"]
        assert all(LAYER_GROUPS[name] == "safe" for name in safe_names)
    assert get_groups(get_plan(layered_tree, "report", *shards)) == LAYER_GROUPS


def test_a_named_module_has_the_same_group(layered_tree, tmp_path):
    saved = tmp_path / "saved.json"
    run_cli("modules", "*-top", *LAYER_OPTIONS, "-o", saved, env=layered_tree.env)
    expected = {name: group for name, group in LAYER_GROUPS.items() if "-top" in name}
    assert get_groups(get_plan(layered_tree, "report", saved)) == expected | {"stale/1": "rebuild"}


@pytest.mark.parametrize(
    "options", [["--exclude", "good/1"], ["-x", "scheduler-library-stale"], ["--profile", "min"]]
)
def test_an_excluded_dependency_or_a_skipped_rule_is_not_checked(layered_tree, options):
    plan = get_plan(layered_tree, "modules", "good-top", "--assume", "slurm=25.05", *options)
    assert get_groups(plan) == {"good-top/1": "unchecked"}


def test_a_module_that_does_not_load_is_not_ok_without_its_rule(build):
    tree = ModuleTree(build.dir)
    tree.add("good/1", prefix=create_package(build, "good"))
    tree.add("fails/1", loads=["absent"])
    report = tree.audit(skip_list=["module-load-failed"], assume=["slurm=25.05"])
    assert get_unit_statuses(report) == {"good/1": "ok", "fails/1": "skipped"}
    assert create_plan(report.upgrade, report.targets).unchecked == ["fails/1"]


def test_a_spack_package_of_scripts_follows_its_dependencies(site, build):
    store = SpackStore(build)
    glibc = store.add("glibc", external="/usr")
    vendor = store.add("vendor", external=build.dir / "vendor")
    tied = store.add("tied")
    store.compile_program(tied, "-lslurm", source=SLURM_LIBRARY + CALLS_F)
    users = [store.add(f"on-{spec.node['name']}", needs=[spec]) for spec in (glibc, vendor, tied)]
    for specs in ([], ["on-glibc", "on-vendor", "on-tied"]):
        plan = summarize_plan(
            site.get_plan("spack", *specs, "--store", store.dir, "--assume", "slurm=25.05")
        )
        assert [get_groups(plan)[user.label] for user in users] == ["safe", "unchecked", "cured"]


def test_a_script_whose_interpreter_the_image_lacks_is_not_safe(build):
    tree = ModuleTree(build.dir)
    build.compile_program("image/bin/sh", "int main(void) {}", "-static")
    build.compile_program("image/usr/bin/env", "int main(void) {}", "-static")
    for name, line in (("sh", "/bin/sh"), ("bash", "/bin/bash"), ("env", "/usr/bin/env bash")):
        build.write_file(f"apps/{name}/bin/go", f"#!{line}\n").chmod(0o755)
        tree.add(f"{name}/1", prefix=build.dir / "apps" / name)
    options = ["--sysroot", build.dir / "image", "-x", "module-breaks-system-tools"]
    assert get_groups(get_plan(tree, "modules", *options)) == {
        "sh/1": "safe",
        "bash/1": "unchecked",
        "env/1": "unchecked",
    }


def test_an_optional_extension_that_the_image_breaks_is_not_safe(site):
    """Its finding is no error, since the package works without it."""
    directory = site.build.dir / "python/lib/python3/site-packages/app"
    site.build.write_file(
        directory / "__init__.py", "try: from . import jobs\nexcept ImportError: pass"
    )
    source = SLURM_LIBRARY + "void *PyInit_jobs(void) { return 0; }"
    extension = site.build.compile_library(directory / "jobs.abi3.so", source, "-lslurm")
    options = "--sysroot root -x scheduler-library -f json"
    audit = f"{shlex.quote(sys.executable)} -m linkaudit {site.build.dir}/python {options}"
    document = json.loads(site.run_on_upgraded_node(audit))
    severities = [f["severity"] for f in document["findings"] if f["rule"] == "missing-library"]
    assert severities in (["warning"], ["info"])
    assert get_groups(summarize_plan(document["plan"])) == {str(extension): "rebuild"}


def test_only_failing_targets_are_audited_again(build, monkeypatch):
    good, bad = create_package(build, "good"), create_package(build, "bad", broken=True)
    audited_paths, audit_group = [], Session.audit_group

    def record_audit(session, targets, collector):
        results = audit_group(session, targets, collector)
        audited_paths.extend(result.target.path for result in results)
        return results

    monkeypatch.setattr(Session, "audit_group", record_audit)
    programs = [str(good / "bin/good"), str(bad / "bin/bad")]
    audit_paths(*programs, env={"LD_LIBRARY_PATH": good / "lib"}, assume=["slurm=25.05"], jobs=1)
    assert [audited_paths.count(program) for program in programs] == [1, 2]


def test_a_plan_saved_without_requirements_opens(site, tmp_path):
    saved = tmp_path / "saved.json"
    run_cli("modules", "--assume", "slurm=25.05", "-o", saved, env=site.tree.env)
    document = json.loads(saved.read_text())
    evidence = document["plan"]["evidence"]
    evidence["uses"] += evidence.pop("requires")
    del evidence["dependencies"], evidence["unused_launchers"]
    saved.write_text(json.dumps(document))
    assert summarize_plan(site.get_plan("report", saved)) == EXPECTED


@pytest.mark.parametrize("fact", ["slurm=none", "slurm=present"])
def test_a_fact_that_names_no_release_is_no_upgrade(fact):
    result = run_cli("/bin/true", "--assume", fact, "-f", "json")
    assert "plan" not in json.loads(result.stdout)
