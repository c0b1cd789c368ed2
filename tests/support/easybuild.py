"""Real EasyBuild, in a private network namespace, building packages from shell commands."""

import sys
from pathlib import Path

from tests.support.build import run_command
from tests.support.components import require_component, require_package_file, require_tool

# The generic easyblocks that run make all try to download config.guess.
EASYBLOCK = """
from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.run import run_shell_cmd

class EB_Plain(EasyBlock):
    @staticmethod
    def extra_options():
        return EasyBlock.extra_options({"script": ["", "Builds and installs", CUSTOM]})

    def configure_step(self): pass
    def build_step(self): pass

    def install_step(self):
        paths = f"P={self.installdir} B={self.builddir}"
        run_shell_cmd(f"set -e; {paths}; mkdir -p $P/bin $P/lib $B; cd $B\\n" + self.cfg["script"])

class EB_Delegating(EB_Plain):  # like PythonBundle and RPackage
    def sanity_check_step(self, *args, **kwargs):
        super().sanity_check_step(*args, **kwargs)

class EB_Script(EB_Plain):
    def sanity_check_step(self):
        super().sanity_check_step(
            custom_paths={"files": [], "dirs": ["."]},
            custom_commands=[f"touch {self.installdir}/easyblock-checked"],
        )
"""


class EasyBuild:
    def __init__(self, build):
        self.build, self.prefix = build, build.dir / "eb"
        lmod = require_package_file("/usr/share/lmod/lmod/libexec/lmod", "lmod")
        require_component(
            run_command(require_tool("unshare"), "-n", "true").returncode == 0,
            "permission for `unshare -n`",
        )
        # EasyBuild derives the module's name from the class's.
        names = ("plain", "delegating", "script")
        easyblocks = [build.write_file(f"{name}.py", EASYBLOCK) for name in names]
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": build.dir,
            "LMOD_CMD": lmod,
            "EB_PYTHON": sys.executable,
            "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES": 1,
            "EASYBUILD_PREFIX": self.prefix,
            "EASYBUILD_ROBOT_PATHS": build.dir,
            "EASYBUILD_INCLUDE_EASYBLOCKS": ",".join(map(str, easyblocks)),
        }

    def write_easyconfig(self, name, script, extra_lines=""):
        """`script` runs in the build directory $B, and installs into $P."""
        return self.build.write_file(
            f"{name}-1.eb",
            f"easyblock = 'EB_Script'\nname = '{name}'\nversion = '1'\nhomepage = '(none)'\n"
            f"description = 'A test'\ntoolchain = SYSTEM\nscript = {script!r}\n{extra_lines}\n",
        )

    def __call__(self, *arguments, **env):
        """Return the exit status and the combined stdout and stderr."""
        command = (require_tool("unshare"), "-n", require_tool("eb"), *arguments)
        result = run_command(*command, env=self.env | env, cwd=self.build.dir, timeout=600)
        return result.returncode, result.stdout + result.stderr

    def get_install_directory(self, name):
        return self.prefix / "software" / name / "1"

    def list_modules(self):
        return {path.parent.name for path in self.prefix.glob("modules/all/*/*.lua")}
