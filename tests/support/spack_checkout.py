"""Real Spack, run without network access from the checkout that SPACK_ROOT names.

SPACK_PYTHON is a Python with clingo. For Spack 1.x, SPACK_PACKAGES is a checkout of
spack-packages. No package registry has Spack, so these tests skip without it, in CI too.
"""

import os
import re
import shutil
import zlib
from pathlib import Path

import pytest
import yaml

from tests.support.build import run_command
from tests.support.components import require_tool

RECIPE = """{imports}
from spack.package import *


class {class_name}(Package):
    has_code = False
    version("1.0")
    depends_on("c", type="build")
    {directives}

    def install(self, spec, prefix):
        mkdirp(prefix.bin, prefix.lib)
        which("bash", required=True)("-ec", "P=" + prefix + "\\n" + {script!r})

{methods}
"""


def get_variable(name):
    return os.environ.get(name) or pytest.skip(f"needs {name}")


class SpackCheckout:
    """A private instance under `directory`. Nothing is written to the original checkout."""

    def __init__(self, directory, cache):
        original = Path(get_variable("SPACK_ROOT"))
        source = (original / "lib/spack/spack/__init__.py").read_text()
        self.version = tuple(map(int, re.search(r'__version__ = "(\d+)\.(\d+)', source).groups()))
        self.dir, self.root, self.store = directory, directory / "spack", directory / "store"
        self.user_scope = directory / "user"
        # The index of the builtin repository takes a minute to build, so it is kept between runs.
        self._cache = cache.mkdir(f"spack-{zlib.crc32(bytes(original)):08x}")
        # Spack 0.23 derives its root from the real path of `lib`, so that cannot be a link.
        unused = shutil.ignore_patterns("docs", "test")
        for name in ("bin", "lib", "etc/spack/defaults"):
            shutil.copytree(original / name, self.root / name, symlinks=True, ignore=unused)
        if (original / "etc/spack/include.yaml").exists():
            shutil.copy(original / "etc/spack/include.yaml", self.root / "etc/spack")
        for name in ("share", "var"):
            (self.root / name).symlink_to(original / name)
        self.env = {
            "PATH": f"{Path(require_tool('linkaudit')).parent}:/usr/bin:/bin",
            "HOME": directory,
            "LINKAUDIT_SITE_CONFIG": os.devnull,
            "SPACK_ROOT": self.root,
            "SPACK_PYTHON": get_variable("SPACK_PYTHON"),
            "SPACK_USER_CONFIG_PATH": self.user_scope,
            "SPACK_SYSTEM_CONFIG_PATH": directory / "system",
            "SPACK_USER_CACHE_PATH": directory / "cache",
        }
        self.write_section(self.user_scope, "bootstrap", {"enable": False, "sources:": []})
        self.write_section(self.user_scope, "mirrors:", {})
        if self.version >= (1, 0):
            self.write_section(self.user_scope, "repos:", {})

    def write_section(self, scope, section, value):
        """A colon after `section` or a key makes it override the lower scopes."""
        scope.mkdir(parents=True, exist_ok=True)
        text = yaml.safe_dump({section: value}, sort_keys=False)
        (scope / f"{section.rstrip(':')}.yaml").write_text(re.sub(r"'(\w+:)':", r"\1:", text))

    def configure_builds(self, *repositories, externals=None, **config):
        """Use the system's GCC and make, and the recipes that `add_recipe` writes."""
        is_legacy = self.version < (1, 0)
        repository = self.dir / ("repository" if is_legacy else "spack_repo/fixtures")
        self._packages = repository / "packages"
        self._packages.mkdir(parents=True)
        api = {} if is_legacy else {"api": "v2.0"}
        self.write_section(repository, "repo", {"namespace": "fixtures"} | api)
        paths = [str(path) for path in (repository, *repositories)]
        if is_legacy:
            self.write_section(self.user_scope, "repos", paths)
        else:
            paths.append(f"{get_variable('SPACK_PACKAGES')}/repos/spack_repo/builtin")
            self.write_section(self.user_scope, "repos:", {Path(p).name: p for p in paths})
        config |= {
            "install_tree": {"root": str(self.store)},
            "build_stage:": [str(self.dir / "stage")],
            "source_cache": str(self.dir / "downloads"),
            "misc_cache": str(self._cache),
        }
        self.write_section(self.user_scope, "config", config)
        externals = {"gmake": {"spec": "gmake@4.3", "prefix": "/usr"}} | (externals or {})
        packages = {name: {"buildable": False, "externals": [e]} for name, e in externals.items()}
        self.write_section(self.user_scope, "packages", packages)
        self.check_output("compiler", "find", "/usr/bin")

    def add_recipe(self, name, script, *directives, methods=""):
        """`script` installs into $P, with Spack's compiler wrapper as $CC."""
        imports = "from spack_repo.builtin.build_systems.generic import Package"
        (self._packages / name).mkdir(exist_ok=True)
        (self._packages / name / "package.py").write_text(
            RECIPE.format(
                imports=imports if self.version >= (1, 0) else "",
                class_name=name.capitalize(),
                directives="\n    ".join(directives),
                script=script,
                methods=methods,
            )
        )

    def run_spack(self, *arguments, cwd=None, **env):
        command = (require_tool("unshare"), "-n", self.root / "bin/spack", *arguments)
        return run_command(*command, env=self.env | env, cwd=cwd or self.dir, timeout=1800)

    def check_output(self, *arguments, **options):
        result = self.run_spack(*arguments, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def run_linkaudit(self, *arguments, **env):
        return run_command(require_tool("linkaudit"), *arguments, env=self.env | env, cwd=self.dir)
