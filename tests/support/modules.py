"""Trees of modulefiles, and the environment in which a real module tool reads them."""

import pytest

from linkaudit.audit_units import check_modules
from tests.support.build import CLEAN_ENVIRONMENT, run_command
from tests.support.components import require_package_file, require_stack

LMOD, TCL = TOOLS = ("lmod", "environment-modules")
both_tools = pytest.mark.parametrize("tool", TOOLS)


def get_tool_command(tool):
    if tool == LMOD:
        return require_package_file("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    return require_stack(TCL) / "bin/modulecmd"


class ModuleTree:
    """Tcl modulefiles, which both tools read, under `directory`/modules. MODULEPATH is its Core."""

    def __init__(self, directory, tool=LMOD):
        self.dir, self.command = directory / "modules", get_tool_command(tool)
        (self.dir / "Core").mkdir(parents=True, exist_ok=True)
        variable = "LMOD_CMD" if tool == LMOD else "MODULES_CMD"
        self.env = CLEAN_ENVIRONMENT | {
            variable: str(self.command),
            "MODULEPATH": str(self.dir / "Core"),
        }

    def add(self, name, *lines, prefix=None, loads=(), opens=None, level="Core"):
        """`prefix` gives PATH and LD_LIBRARY_PATH; `opens` is a level that the module exposes."""
        header = ["#%Module", *(f"module load {other}" for other in loads)]
        if prefix:
            header += [f"prepend-path PATH {{{prefix}/bin}}"]
            header += [f"prepend-path LD_LIBRARY_PATH {{{prefix}/lib}}"]
        if opens:
            header += [f"prepend-path MODULEPATH {{{self.dir / opens}}}"]
        return self.write(name, "\n".join([*header, *lines, ""]), level)

    def write(self, name, text, level="Core"):
        path = self.dir / level / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, modules, *arguments):
        """Run a command after `module load MODULES`."""
        script = f'eval "$("$0" bash load {modules})" && "$@"'
        return run_command("bash", "-c", script, self.command, *arguments, env=self.env)

    def audit(self, *names, **options):
        report = check_modules(names, env=self.env, **options)
        assert not report.failures
        return report


def create_package(build, name, *, broken=False):
    """A prefix whose bin/NAME finds lib/libNAME.so through LD_LIBRARY_PATH alone."""
    library = build.compile_library(f"apps/{name}/lib/lib{name}.so", "int f(void){return 0;}")
    source = "int f(void); int main(void){return f();}"
    build.compile_program(f"apps/{name}/bin/{name}", source, library, rpath=False)
    if broken:
        library.unlink()
    return build.dir / "apps" / name


def get_unit_statuses(report):
    """The worst status of each module or package."""
    order = ["ok", "skipped", "warning", "failed"]
    pairs = sorted(report.get_statuses().items(), key=lambda pair: order.index(pair[1]))
    return {target.unit: status for target, status in pairs}
