"""The hooks file and the easyconfig snippet, under real EasyBuild."""

import importlib.util
from pathlib import Path

import pytest

from linkaudit.integrations import PATHS
from tests.support.build import run_command
from tests.support.components import REPOSITORY, require_component, require_stack
from tests.support.easybuild import EasyBuild

HOOKS = f"--hooks={PATHS['easybuild-hooks']}"
DAKOTA = REPOSITORY / "samples/dakota"
PRELUDE = """
link_library() { echo "$2" |
  gcc -shared -fPIC -x c - -x none -o $1 -Wl,-soname,${1##*/} "${@:3}"; }
link_program() { echo 'int f(); int main() { return f(); }' | gcc -x c - -x none -o "$@"; }
F='int f() { return 0; }'
"""
# EasyBuild's own checks pass each of these. name: (script, a command that fails, its rule)
DEFECTS = {
    "libexec": (
        """link_library libf.so "$F"; mkdir $P/libexec
        link_program $P/libexec/app -L. -lf; rm libf.so""",
        "libexec/app",
        "missing-library",
    ),
    "plugin": (
        """link_library libf.so "$F"; mkdir $P/lib/plugins
        link_library $P/lib/plugins/p.so 'int f(); int g() { return f(); }' -L. -lf; rm libf.so
        echo 'int main() { return !dlopen(PLUGIN, 2); }' |
          gcc -include dlfcn.h -DPLUGIN=\\"$P/lib/plugins/p.so\\" -x c - -o $P/bin/app""",
        "bin/app",
        "missing-library",
    ),
    "symbol": (
        """link_library $P/lib/libf.so 'int absent(); int f() { return absent(); }'
        link_program $P/bin/app -L$P/lib -lf -Wl,--allow-shlib-undefined""",
        "bin/app",
        "missing-symbol",
    ),
    "version": (
        """for n in 2 1; do
          echo "V$n { global: f; };" >map
          link_library $P/lib/libf.so "$F" -Wl,--version-script=map
          [ $n = 1 ] || link_program $P/bin/app -L$P/lib -lf
        done""",
        "bin/app",
        "missing-version",
    ),
    "builddir": (
        """link_library libf.so "$F"
        link_program $P/bin/app -L. -lf -Wl,--disable-new-dtags,-rpath,$B""",
        "bin/app",
        "missing-library",
    ),
    "dakota": (
        f"gcc {DAKOTA}/dakota.c {DAKOTA}/pattern.c -lslurm -o $P/bin/app",
        "bin/app",
        "symbol-interposed",
    ),
}
REPAIRED = f"""
echo 'V2 {{ global: f; }};' >map; link_library $P/lib/libf.so "$F" -Wl,--version-script=map
mkdir $P/libexec $P/lib/plugins; link_program $P/libexec/app -L$P/lib -lf
link_library $P/lib/plugins/p.so 'int f(); int g() {{ return f(); }}' -L$P/lib -lf
gcc -c -fvisibility=hidden {DAKOTA}/pattern.c
gcc {DAKOTA}/dakota.c pattern.o -lslurm -o $P/bin/app
"""
SITE_HOOKS = """
def write_log(text):
    with open(__file__ + ".log", "a") as log:
        print(text, file=log)

def pre_configure_hook(self):
    write_log("configure " + self.name)

def post_sanitycheck_hook(self):
    write_log("sanity " + self.name)
"""


@pytest.fixture
def eb(build):
    return EasyBuild(build)


@pytest.fixture
def site_hooks(build):
    return build.write_file("site_hooks.py", SITE_HOOKS)


def write_defective_easyconfig(eb, name, extra_lines=""):
    return eb.write_easyconfig(name, PRELUDE + DEFECTS[name][0], extra_lines)


def read_hook_log(site_hooks):
    return Path(f"{site_hooks}.log").read_text().splitlines()


def is_runnable(path):
    return run_command(path, env={"SLURM_CONF": DAKOTA / "slurm.conf"}).returncode == 0


def test_easybuild_alone_installs_every_defect_and_a_later_sanity_check_finds_it(eb):
    status, output = eb(*(write_defective_easyconfig(eb, name) for name in DEFECTS))
    assert (status, eb.list_modules()) == (0, set(DEFECTS)), output
    for name, (_, command, _) in DEFECTS.items():
        assert not is_runnable(eb.get_install_directory(name) / command), name

    status, output = eb("libexec-1.eb", HOOKS, "--sanity-check-only")
    assert status != 0
    assert "error[missing-library]" in output


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_fails_the_build(eb, site_hooks, name):
    status, output = eb(
        write_defective_easyconfig(eb, name), HOOKS, LINKAUDIT_SITE_HOOKS=site_hooks
    )
    assert status != 0
    assert f"error[{DEFECTS[name][2]}]" in output
    assert not eb.list_modules()
    assert read_hook_log(site_hooks) == [f"configure {name}", f"sanity {name}"]


def test_clean_packages_install_without_findings_and_the_site_hooks_run(eb, build, site_hooks):
    build.write_file(".config/easybuild/config.cfg", f"[override]\nhooks = {site_hooks}\n")
    packages = [
        eb.write_easyconfig("repaired", PRELUDE + REPAIRED),
        eb.write_easyconfig("scripts", "echo true >$P/bin/app"),
        eb.write_easyconfig("inplace", PRELUDE + REPAIRED, "buildininstalldir = True"),
    ]
    status, output = eb(*packages, HOOKS, SLURM_CONF=DAKOTA / "slurm.conf")
    assert (status, eb.list_modules()) == (0, {"repaired", "scripts", "inplace"}), output
    assert output.count("RECAP") == output.count("warning=0  failed=0  skipped=0") == 2
    assert is_runnable(eb.get_install_directory("repaired") / "bin/app")
    assert is_runnable(eb.get_install_directory("repaired") / "libexec/app")
    assert {"configure repaired", "sanity repaired", "sanity scripts"} <= set(
        read_hook_log(site_hooks)
    )


def test_the_module_environment_is_audited_and_does_not_affect_the_command(eb, site_hooks):
    # Only the module's LD_LIBRARY_PATH leads to libf.so.
    script = """mkdir $P/private $P/libexec; link_library $P/private/libf.so "$F"
    link_program $P/libexec/app -L$P/private -lf; patchelf --remove-rpath $P/libexec/app
    echo 'raise SystemExit(9)' >$P/private/linkaudit.py"""
    paths = "modextrapaths = {'LD_LIBRARY_PATH': 'private', 'PYTHONPATH': 'private'}"
    config = eb.write_easyconfig(
        "app", PRELUDE + script, f"{paths}\nmodextravars = {{'PYTHONHOME': '/x'}}"
    )
    status, output = eb(config, HOOKS, EASYBUILD_HOOKS=site_hooks)
    assert (status, eb.list_modules()) == (0, {"app"}), output
    assert not is_runnable(eb.get_install_directory("app") / "libexec/app")
    assert "sanity app" in read_hook_log(site_hooks)


def test_an_audit_that_cannot_run_fails_the_build(eb):
    config = eb.write_easyconfig("app", PRELUDE + REPAIRED)
    status, output = eb(config, HOOKS, LINKAUDIT_OPTIONS="--skip-list missing-libary")
    assert status != 0
    assert "could not audit" in output
    assert "did you mean 'missing-library'" in output
    assert not eb.list_modules()

    status, output = eb(config, HOOKS, LINKAUDIT_COMMAND="/nowhere/linkaudit")
    assert status != 0
    assert "/nowhere/linkaudit: no such command" in output


def test_the_waivers_and_configuration_of_the_site_apply(eb, build):
    build.write_file("etc/ignore", "*/software/libexec/*/libexec/* missing-library libf.so\n")
    config = build.write_file("etc/config.yml", "ignore_file: ignore\n")
    build.write_file(".linkaudit.yml", "warn_list: [missing-version]\n")  # where eb starts
    packages = [write_defective_easyconfig(eb, name) for name in ("libexec", "version", "plugin")]
    _, output = eb(*packages, HOOKS, LINKAUDIT_SITE_CONFIG=config)
    assert eb.list_modules() == {"libexec", "version"}, output
    assert "warning[missing-version]" in output
    assert "error[missing-library]" in output


def test_a_dry_run_audits_nothing(eb, site_hooks):
    config = write_defective_easyconfig(eb, "libexec")
    status, output = eb(config, HOOKS, "--extended-dry-run", LINKAUDIT_SITE_HOOKS=site_hooks)
    assert status == 0
    assert "sanity libexec" in read_hook_log(site_hooks)
    assert "linkaudit:" not in output
    assert "ignored error" not in output.lower()


def test_the_easyconfig_snippet_keeps_the_checks_of_the_easyblock(eb):
    lines = Path(PATHS["easybuild-check"]).read_text()
    repaired = eb.write_easyconfig("repaired", PRELUDE + REPAIRED, lines)
    status, output = eb(repaired, write_defective_easyconfig(eb, "builddir", lines))
    assert status != 0
    assert eb.list_modules() == {"repaired"}, output
    assert (eb.get_install_directory("repaired") / "easyblock-checked").exists()
    assert "linkaudit --profile post-build" in output


@pytest.mark.parametrize("easyblock", ["EB_Plain", "EB_Delegating"])
def test_the_easyconfig_snippet_adds_no_required_directory(eb, easyblock):
    """EasyBuild's default check requires `lib`, and `enhance_sanity_check` would restore it."""
    lines = f"easyblock = '{easyblock}'\n"
    lines += "sanity_check_paths = {'files': ['bin/app'], 'dirs': []}\n"
    lines += Path(PATHS["easybuild-check"]).read_text()
    clean = eb.write_easyconfig("clean", "echo 'int main() {}' | gcc -x c - -o $P/bin/app", lines)
    _, output = eb(
        clean, write_defective_easyconfig(eb, "builddir", lines), "--local-var-naming-check=error"
    )
    assert eb.list_modules() == {"clean"}, output
    assert "linkaudit --profile post-build" in output


def test_the_easyconfig_snippet_keeps_the_commands_of_the_easyconfig(eb):
    lines = "sanity_check_commands = ['touch %(installdir)s/easyconfig-checked']\n"
    lines += Path(PATHS["easybuild-check"]).read_text()
    status, output = eb(eb.write_easyconfig("repaired", PRELUDE + REPAIRED, lines))
    assert status == 0, output
    markers = [path.name for path in eb.get_install_directory("repaired").glob("*-checked")]
    assert markers == ["easyconfig-checked"]


def test_the_files_that_easybuild_and_spack_load_compile_on_python_3_6():
    integrations = Path(PATHS["easybuild-hooks"]).parents[1]
    paths = [*integrations.glob("easybuild/*.*"), *integrations.glob("spack/**/*.py")]
    assert len(paths) == 6
    script = "import sys\nfor path in sys.argv[1:]: compile(open(path).read(), path, 'exec')"
    result = run_command(require_stack("python36") / "bin/python", "-c", script, *paths)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_hooks_run_on_python_3_6(eb, build, site_hooks):
    python = require_stack("python36") / "bin/python"
    # EasyBuild is pure Python, so the old interpreter can use this copy.
    (build.dir / "old").mkdir()
    package = Path(
        require_component(importlib.util.find_spec("easybuild"), "EasyBuild").origin
    ).parent
    (build.dir / "old/easybuild").symlink_to(package)
    site_hooks.write_text(SITE_HOOKS + "import sys; write_log(sys.version[:3])")
    python36_environment = {
        "EB_PYTHON": python,
        "PYTHONPATH": build.dir / "old",
        "EASYBUILD_HOOKS": site_hooks,
    }
    repaired = eb.write_easyconfig("repaired", PRELUDE + REPAIRED)
    _, output = eb(
        repaired, write_defective_easyconfig(eb, "dakota"), HOOKS, **python36_environment
    )
    assert read_hook_log(site_hooks)[0] == "3.6"
    assert eb.list_modules() == {"repaired"}, output
    assert "error[symbol-interposed]" in output
