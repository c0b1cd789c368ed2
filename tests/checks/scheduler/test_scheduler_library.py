import shutil

import pytest

from tests.support.build import audit_paths, list_findings, run_command
from tests.support.components import (
    require_debian_12,
    require_package_file,
    require_stack,
    require_tool,
)
from tests.support.mpi import (
    CALLS_SLURM,
    LIB,
    build_hello,
    build_old_libslurm,
    build_slurm_plugin,
    get_basenames,
    get_libslurm,
    get_single_finding,
    write_slurm_conf,
)
from tests.support.slurm import run_in_slurm, run_isolated

RULE = "scheduler-library-stale"
TAG = ["scheduler-library"]
PINGS = """void slurm_init(char *); int slurm_ping(int);
    int main(void) { slurm_init(0); return slurm_ping(0); }"""
DRMAA = "/usr/lib/gridengine-drmaa/lib/libdrmaa.so.1.0"


def list_results(*paths, **options):
    report = audit_paths(*paths, tags=TAG, **options)
    return [f"{finding.severity} {finding.cause.split()[0]}" for finding in report.findings]


@pytest.mark.parametrize(
    ("number", "version", "site", "expected"),
    [
        (35, "20.02.7", "22.05", ["error protocol"]),
        (36, "20.11.9", "22.05", ["warning other-release"]),
        (39, "23.02.7", "22.05", ["error newer"]),
        (38, "22.05.8", "22.05", []),
        (39, "23.02.7", "24.11", ["warning other-release"]),
        (39, "23.02.7", "25.05", ["error protocol"]),
        (47, "27.05.1", "27.11", ["warning other-release"]),
    ],
)
def test_the_protocol_window(build, number, version, site, expected):
    app = build.compile_program("app", CALLS_SLURM, build_old_libslurm(build, number, version))
    assert list_results(app, assume=f"slurm={site}") == expected


def test_a_real_second_slurm_refuses_the_sites_plugins_and_relinking_fixes_it(build):
    second = build.compile_program("second", PINGS, require_stack("slurm") / "lib/libslurm.so.38")
    own = build.compile_program("own", PINGS, get_libslurm())
    plugins = f"PluginDir={LIB}/slurm-wlm"
    done = run_in_slurm(f"{second}; echo $?; {own}; echo $?", conf=[plugins])
    assert "Incompatible Slurm plugin" in done.stderr
    assert [status == "0" for status in done.stdout.split()] == [False, True]
    env = write_slurm_conf(build, plugins)
    assert list_results(second, env=env) == ["error plugins"]
    assert (
        "22.05.8"
        in dict(get_single_finding(audit_paths(second, env=env), RULE).details)["this site"]
    )
    assert list_findings(audit_paths(own, env=env)) == []
    # By itself it has no munge plugin.
    assert list_results(second, env=write_slurm_conf(build)) == ["error no-plugins"]
    assert list_results(second, env=write_slurm_conf(build, "AuthType=auth/none")) == []


def test_an_overlinked_library_is_a_warning_until_it_is_removed(build):
    library = build_old_libslurm(build, 30, "16.05.1")
    app = build.compile_program("app", "int main(void) {}", library)
    assert run_command(app).returncode == 0
    assert list_results(app) == ["warning overlinked"]
    library.unlink()
    assert run_command(app).returncode == 127
    (finding,) = [
        f for f in audit_paths(app).findings if f.severity == "error"
    ]  # not missing-library
    assert (finding.rule, "Slurm 16.05" in finding.message) == (RULE, True)
    assert run_command("sh", "-c", finding.fix.partition("or run ")[2]).returncode == 0
    assert (run_command(app).returncode, list_results(app)) == (0, [])


def test_host_list_functions_need_no_daemon(build):
    source = "void slurm_hostlist_create(void); int main(void) { slurm_hostlist_create(); }"
    app = build.compile_program("app", source, build_old_libslurm(build, 30, "16.05.1"))
    assert list_results(app) == ["warning offline"]


def test_an_old_soname_linked_to_the_new_file(build):
    library = build_old_libslurm(build, 37, "21.08.8")
    app = build.compile_program("app", CALLS_SLURM, library)
    library.unlink()
    library.symlink_to(get_libslurm())
    assert list_results(app) == ["error symlinked"]


def test_through_libpmi_and_through_drmaa(build):
    old = build_old_libslurm(build, 30, "16.05.1")
    for name, entry in (("libpmi.so.0", "PMI_Init"), ("libdrmaa.so.1", "drmaa_init")):
        intermediate_library = build.compile_library(
            name, f"void slurm_init(); void {entry}() {{ slurm_init(0); }}", old
        )
        app = build.compile_program(
            "app", f"void {entry}(); int main() {{ {entry}(); }}", intermediate_library
        )
        finding = get_single_finding(audit_paths(app), RULE)
        assert (finding.severity, finding.objects) == (
            "error",
            (str(intermediate_library), str(old)),
        )
        assert get_basenames(finding.chain) == ["app", name, "libslurm.so.30"]
    idle = build.compile_program("idle", "int main(void) {}", build.dir / "libpmi.so.0")
    assert list_results(idle) == ["warning overlinked"]
    fix = get_single_finding(audit_paths(idle), RULE).fix
    assert fix.endswith(f"--remove-needed libpmi.so.0 {idle}")
    assert (
        run_command("sh", "-c", fix.partition("or run ")[2]).returncode,
        list_results(idle),
    ) == (0, [])


def test_a_pmi_component_counts_as_calling_its_library(build):
    source = "void slurm_init(); void PMI_Init() { slurm_init(0); }"
    pmi = build.compile_library("libpmi.so.0", source, build_old_libslurm(build, 30, "16.05.1"))
    build.compile_library("lib/openmpi/mca_pmix_s1.so", "int mca_pmix_s1_component;", pmi)
    mpi = build.compile_library("lib/libmpi.so.40", "int ompi_mpi_comm_world; void MPI_Init() {}")
    assert list_results(mpi) == ["error protocol"]


def test_an_upgrade_removes_the_versioned_library_and_replaces_the_rest(build):
    direct = build.compile_program("direct", "int main(void) {}", get_libslurm())
    calls_pmi = "int PMI_Init(int *); int main(int n) { return PMI_Init(&n); }"
    pmi = build.compile_program(
        "pmi", calls_pmi, require_package_file(f"{LIB}/libpmi.so.0", "libpmi0")
    )
    assert (
        list_results(direct, pmi, require_tool("srun"))
        == list_results(direct, assume="slurm=22.05")
        == []
    )
    assert list_results(direct, pmi, require_tool("srun"), assume="SLURM = 25.05") == [
        "error removed-unused"
    ]
    env = write_slurm_conf(build, "PrologTimeout=5")
    assert list_findings(audit_paths(pmi, env=env, assume="slurm=25.05")) == []


@pytest.mark.parametrize("name", ["slurm.so", "sinfo"])
def test_a_name_like_slurms_own_is_not_upgraded_with_it(build, name):
    other = build.compile_library(
        name, "void slurm_init(); void f() { slurm_init(0); }", get_libslurm()
    )
    assert list_results(other, assume="slurm=25.05") == ["error removed"]


def test_hydra_is_part_of_the_tree_unless_srun_launches(build):
    require_debian_12("Slurm")
    app = build_hello(build, "debian-mpich")
    finding = get_single_finding(audit_paths(app, assume="slurm=25.05"), RULE)
    assert get_basenames(finding.chain)[1:] == ["libmpich.so.12", "mpiexec.hydra", "libslurm.so.38"]
    assert (finding.severity, finding.objects[0]) == ("error", "/usr/bin/mpiexec.hydra")
    assert list_results(app, assume="slurm=25.05", launch="srun --mpi=pmi2") == ["warning removed"]


def test_intel_mpi_opens_the_library_that_its_variable_names(build):
    source = "void slurm_init(); void PMI_Init() { slurm_init(0); }"
    pmi = build.compile_library("libpmi.so.0", source, build_old_libslurm(build, 30, "16.05.1"))
    assert list_results(build_hello(build, "impi"), env={"I_MPI_PMI_LIBRARY": pmi}) == [
        "error protocol"
    ]


def test_a_private_library(build):
    private = require_package_file(f"{LIB}/slurm-wlm/libslurmfull.so", "slurm-wlm-basic-plugins")
    app = build.compile_program("app", CALLS_SLURM, private)
    assert list_findings(audit_paths(app, tags=TAG)) == ["warning slurm-private-library"]
    assert (
        list_findings(audit_paths(require_tool("slurmd"), require_tool("slurmctld"), tags=TAG))
        == []
    )


def test_srun_refuses_a_spank_plugin_of_another_release(build):
    require_debian_12("Slurm")
    entry = "int slurm_spank_init() { return 0; }"
    app = build_hello(build, "debian-mpich")
    for version, refused in (("21.08.8", True), ("22.05.2", False)):
        plugin = build_slurm_plugin(build, f"{version}/site.so", "spank", version, entry)
        build.write_file("stack.d/site.conf", f"# ours\r\nrequired {plugin} x=1\r\n")
        build.write_file("plugstack.conf", f"include {build.dir}/stack.d/*.conf\n")
        env = write_slurm_conf(build)
        done = run_isolated(require_tool("srun"), "--help", env=env)
        assert ("Incompatible Slurm plugin" in done.stderr) == refused
        expected = ["error slurm-plugin-stale"] * refused
        assert list_findings(audit_paths(plugin, tags=TAG)) == expected
        assert (
            list_findings(audit_paths(app, tags=TAG, env=env, launch="srun --mpi=pmi2")) == expected
        )


def test_other_plugins_must_match_exactly_unless_they_come_with_a_slurm(build):
    plugin = build_slurm_plugin(build, "job_submit_ours.so", "job_submit/ours", "22.05.2")
    assert list_findings(audit_paths(plugin, tags=TAG)) == ["error slurm-plugin-stale"]
    assert (
        list_findings(audit_paths(require_stack("slurm") / "lib/slurm/auth_none.so", tags=TAG))
        == []
    )
    assert (
        list_findings(audit_paths(f"{LIB}/slurm-wlm/auth_munge.so", tags=TAG, assume="slurm=25.05"))
        == []
    )


@pytest.mark.parametrize("signature", ["int flux_pmi_library;", "void PMIx_Init(void) {}"])
def test_another_vendors_libpmi(build, signature):
    source = "int PMI_Init(int *); int main(int n) { return PMI_Init(&n); }"
    app = build.compile_program(
        "app", source, require_package_file(f"{LIB}/libpmi.so.0", "libpmi0"), rpath=False
    )
    other = build.compile_library(
        "other/libpmi.so.0", f"{signature} int PMI_Init(int *n) {{ return 0; }}"
    )
    finding = get_single_finding(
        audit_paths(app, env={"LD_LIBRARY_PATH": other.parent}), "pmi-library-foreign"
    )
    assert dict(finding.details)["Slurm's"] == f"{LIB}/libpmi.so.0"
    assert list_findings(audit_paths(app)) == []


def test_htcondors_library_is_renamed_at_every_release(build):
    prefix = require_stack("htcondor")
    env = {"PATH": prefix / "bin"}
    (own,) = prefix.glob("lib/libcondor_utils_*.so")
    app = build.compile_program("app", "int main(void) {}", own, "-Wl,--allow-shlib-undefined")
    assert list_results(app, env=env) == []
    assert list_results(app, prefix / "bin/condor_q", env=env, assume="condor=99.0.1") == [
        "error removed-unused"
    ]
    old = build.compile_library("libcondor_utils_9_0_17.so", "void dprintf_config(void) {}")
    app = build.compile_program(
        "app", "void dprintf_config(); int main() { dprintf_config(); }", old
    )
    assert list_results(app, env=env) == ["warning other-release"]
    old.unlink()
    assert list_results(app, env=env) == ["error missing"]


def test_grid_engines_drmaa(build):
    library = shutil.copy(require_package_file(DRMAA, "gridengine-drmaa1.0"), build.dir)
    source = "int drmaa_exit(); int main() { return drmaa_exit(0, 0); }"
    app = build.compile_program("app", source, build.dir / library)
    assert list_results(app, assume="sge=8.1.9") == []
    assert list_results(app, assume="sge=8.6.4") == ["error protocol"]
    assert list_results(app, env=write_slurm_conf(build)) == ["warning foreign"]


def test_pbs_libraries(build):
    build.compile_library("pbs/lib/libpbs.so.1", "void tm_init(void) {}")
    build.write_file("home/pbs_version", "23.06.06\n")
    conf = build.write_file("pbs.conf", f"PBS_EXEC={build.dir}/pbs\nPBS_HOME={build.dir}/home\n")
    for name, expected in (("libtorque.so.2", "warning foreign"), ("libpbs.so.0", "error missing")):
        library = build.compile_library(f"old/{name}", "void tm_init(void) {}")
        app = build.compile_program("app", "void tm_init(); int main() { tm_init(); }", library)
        if "missing" in expected:
            library.unlink()
        assert list_results(app, env={"PBS_CONF_FILE": conf}) == [expected]
