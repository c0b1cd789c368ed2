"""DT_NEEDED entries that are paths, and fixes that depend on how a library was found."""

import os
import shlex
import shutil
import sys

import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_package_file, require_stack, require_tool
from tests.support.mpi import (
    CALLS_SLURM,
    LIB,
    build_hello,
    build_old_libslurm,
    get_libslurm,
    get_single_finding,
    write_slurm_conf,
)
from tests.support.slurm import run_isolated

STALE = "scheduler-library-stale"


def replace_needed(user, library, entry):
    assert (
        run_command(
            require_tool("patchelf"), "--replace-needed", library.name, entry, user
        ).returncode
        == 0
    )


@pytest.mark.parametrize("template", ["{}", "$ORIGIN/old/lib/libslurm.so.30"])
def test_a_stale_libslurm_that_is_needed_by_its_path(build, template):
    library = build_old_libslurm(build, 30, "16.05.1")
    app = build.compile_program("app", CALLS_SLURM, library, rpath=False)
    replace_needed(app, library, template.format(library))
    assert run_command(app).returncode == 0
    assert get_single_finding(audit_paths(app), STALE).cause.startswith("protocol ")
    library.unlink()
    report = audit_paths(app)
    assert (list_problems(report), get_single_finding(report, STALE).cause.split()[0]) == (
        [f"error {STALE}"],
        "missing",
    )


def test_every_slurm_rule_applies_to_the_sites_libslurm_needed_by_its_path(build):
    app = build.compile_program("app", CALLS_SLURM, get_libslurm(), rpath=False)
    replace_needed(app, get_libslurm(), get_libslurm())
    assert list_findings(audit_paths(app, env=write_slurm_conf(build))) == []
    assert list_findings(audit_paths(app, env=write_slurm_conf(build), assume="slurm=25.05")) == [
        f"error {STALE}"
    ]
    for line, rule in (("Foo=1", "slurm-conf-unknown-key"), ("junk", "slurm-conf-unreadable")):
        env = write_slurm_conf(build, line)
        assert (run_command(app, env=env).returncode, list_findings(audit_paths(app, env=env))) == (
            1,
            [f"error {rule}"],
        )


def test_removing_a_missing_library_is_not_advised_while_a_symbol_needs_it(build):
    library = build_old_libslurm(build, 30, "16.05.1", extra="void hostlist_create(void) {}")
    helper = build.compile_library("libhelper.so", "void help(void) { slurm_init(0); }")
    for source, flags in (("hostlist_create();", ()), ("help();", (helper,))):
        build.compile_program(f"app{len(flags)}", f"int main(void) {{ {source} }}", *flags, library)
    library.unlink()
    for name in ("app0", "app1"):
        assert get_single_finding(audit_paths(build.dir / name), STALE).fix.startswith(
            f"rebuild {name}"
        )


def test_patchelf_advice_names_the_file_inside_the_sysroot(build):
    library = build_old_libslurm(build, 30, "16.05.1")
    app = build.compile_program("image/app", "int main(void) {}", library)
    options = {"sysroot": str(app.parent), "assume": "slurm=22.05", "tags": [STALE]}
    for name in ("/lib64/ld-linux-x86-64.so.2", f"{LIB}/libc.so.6"):
        (app.parent / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(require_package_file(name, "libc6"), app.parent / name[1:])
    command = shlex.split(
        get_single_finding(audit_paths(app, **options), STALE).fix.partition("or run ")[2]
    )
    assert (command[-1], run_command(*command).returncode) == (str(app), 0)
    assert list_findings(audit_paths(app, **options)) == []


@pytest.mark.parametrize(("function", "is_public"), [("slurm_init", True), ("bit_alloc", False)])
def test_linking_with_libslurm_is_advised_only_if_it_has_the_functions(build, function, is_public):
    private = require_package_file(f"{LIB}/slurm-wlm/libslurmfull.so", "slurm-wlm-basic-plugins")
    source = f"int main(void) {{ {function}(0); }}"
    finding = get_single_finding(
        audit_paths(build.compile_program("app", source, private)), "slurm-private-library"
    )
    links = run_command(
        "gcc", "-w", "-xc", "-", "-lslurm", "-o", os.devnull, stdin=f"int {function}();{source}"
    )
    assert ("-lslurm" in finding.fix, links.returncode == 0) == (is_public, is_public)


@pytest.mark.parametrize("tag", ["", "--enable-new-dtags", "--disable-new-dtags"])
def test_the_advice_for_a_foreign_libpmi_selects_slurms(build, tag):
    own = require_package_file(f"{LIB}/libpmi.so.0", "libpmi0")
    source = 'int flux_pmi_library; int PMI_Initialized(int *n) { return puts("flux"); }'
    other = build.compile_library("flux/libpmi.so.0", source)
    flags = [f"-Wl,{tag}"] if tag else []
    main = "int main(void) { int n; PMI_Initialized(&n); }"
    app = build.compile_program("app", main, other, *flags, rpath=bool(tag))
    env = {} if tag else {"LD_LIBRARY_PATH": other.parent}
    assert run_command(app, env=env).stdout == "flux\n"
    fix = get_single_finding(audit_paths(app, env=env), "pmi-library-foreign").fix
    assert (f"LD_PRELOAD={own}" if tag else f"remove {other.parent} from LD_LIBRARY_PATH") in fix
    env = {"LD_PRELOAD": own} if tag else {}
    assert (run_command(app, env=env).stdout, list_problems(audit_paths(app, env=env))) == ("", [])


def test_the_advised_ctypes_call_finds_a_libslurm_outside_the_default_path(build):
    library = build_old_libslurm(build, 38, "22.05.8")
    extension = f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages/a/b.abi3.so"
    plugin = build.compile_library(extension, "void PyInit_b(void) { slurm_init(0); }", library)
    fix = get_single_finding(audit_paths(plugin), "slurm-plugins-hidden").fix
    call = fix[fix.index("ctypes.CDLL(") :].partition(")")[0] + ")"
    script = f"import ctypes, sys; path = sys.argv[1]; {call}; ctypes.CDLL(None).slurm_init"
    done = run_command(sys.executable, "-c", script, fix.split()[1])
    assert done.returncode == 0, done.stderr


def test_htcondor_advertises_the_dedicated_scheduler_by_default(build):
    prefix, rule = require_stack("htcondor"), "condor-dedicated-scheduler"
    app = build_hello(build, "debian-openmpi")
    for override in ("", "SYSTEM_STARTD_ATTRS = COLLECTOR_HOST_STRING\n"):
        config = build.write_file(
            "config", f'DedicatedScheduler = "DedicatedScheduler@head"\n{override}'
        )
        env = {"CONDOR_CONFIG": config, "PATH": prefix / "bin"}
        listed = run_isolated(
            prefix / "bin/condor_config_val", "SYSTEM_STARTD_ATTRS", env=env
        ).stdout
        expected = [] if "DedicatedScheduler" in listed else [f"warning {rule}"]
        assert (
            list_findings(audit_paths(app, env=env, tags=[rule]))
            == expected
            == [f"warning {rule}"] * bool(override)
        )


def test_a_drmaa_library_of_open_cluster_scheduler(build):
    source = 'const char *root = "SGE_ROOT"; void drmaa_init(void) {}'
    library = build.compile_library("ocs/lib/lx-amd64/libdrmaa.so.1.0", source)
    app = build.compile_program("app", "int main(void) { drmaa_init(); }", library)
    options = {"assume": "sge=9.1.4", "tags": [STALE]}
    (skipped,) = audit_paths(app, **options).skipped
    assert "libdrmaa" in skipped.reason
    build.write_file("ocs/inst_sge", 'SGE_VERSION="9.0.12"\n')
    assert get_single_finding(audit_paths(app, **options), STALE).cause.startswith("protocol ")
