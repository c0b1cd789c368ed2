"""EasyBuild hooks that audit each new installation, and fail the build on an error.

    eb --hooks="$(linkaudit integrations easybuild-hooks)" ...

LINKAUDIT_SITE_HOOKS  the site's own hooks file; by default the one that this file overrides
LINKAUDIT_COMMAND     the linkaudit command; by default the one installed with this file, or on PATH
LINKAUDIT_OPTIONS     more options for it
LINKAUDIT_LIBRARY_PATH  the LD_LIBRARY_PATH that users have before they load a module

This runs in EasyBuild's Python, so it uses Python 3.6 syntax and imports nothing from linkaudit.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from typing import Any, Dict, Mapping, Optional

from easybuild.tools.build_log import EasyBuildError, print_msg, print_warning
from easybuild.tools.config import build_option
from easybuild.tools.environment import ORIG_OS_ENVIRON, restore_env
from easybuild.tools.hooks import load_hooks
from easybuild.tools.modules import get_software_root_env_var_name
from easybuild.tools.options import CONFIG_ENV_VAR_PREFIX, EasyBuildOptions

# As eb was started: where linkaudit itself runs, and where it finds the site's configuration.
_ENVIRONMENT, _DIRECTORY = dict(os.environ), os.getcwd()
_HOOKS_PATH = os.path.realpath(__file__)
# What the module's users do not inherit from the shell that started eb: search paths that would
# hide what the module lacks, and the module tool's record of what is loaded.
_NOT_INHERITED = re.compile(
    r"LD_(LIBRARY_PATH|PRELOAD|AUDIT)|PYTHON(PATH|HOME)|EBROOT.*|LOADEDMODULES|_LMFILES_"
    r"|_ModuleTable.*|__LMOD_.*|LMOD_FAMILY_.*|__MODULES_.*|MODULES_(LM|FAMILY_).*|.*_modshare"
)


def _find_command() -> str:
    prefix, separator, _ = _HOOKS_PATH.rpartition(
        "/lib64/python" if "/lib64/" in _HOOKS_PATH else "/lib/python"
    )
    installed_command = separator and shutil.which(prefix + "/bin/linkaudit")
    executable = os.environ.get("LINKAUDIT_COMMAND") or installed_command or "linkaudit"
    command = shutil.which(executable)
    if not command:
        raise EasyBuildError("%s: no such command; set LINKAUDIT_COMMAND to linkaudit", executable)
    return os.path.abspath(command)


class _Configuration(EasyBuildOptions):  # type: ignore[misc]
    def postprocess(self) -> None:
        """Only read the options: eb has already acted on them."""


def _get_configured_hooks() -> Optional[str]:
    """The `hooks` setting in EasyBuild's configuration files."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfiles")
    parser.add_argument("--ignoreconfigfiles")
    values = vars(parser.parse_known_args()[0])
    arguments = [f"--{name}={value}" for name, value in values.items() if value]
    saved_hooks = os.environ.pop("EASYBUILD_HOOKS", None)
    try:
        options = _Configuration(go_args=arguments, envvar_prefix=CONFIG_ENV_VAR_PREFIX).options
    finally:
        if saved_hooks is not None:
            os.environ["EASYBUILD_HOOKS"] = saved_hooks
    return os.path.expanduser(options.hooks) if options.hooks else None


def _load_site_hooks() -> Dict[str, Any]:
    """EasyBuild takes one hooks file, and choosing this one must not disable the site's."""
    explicit_path = os.environ.get("LINKAUDIT_SITE_HOOKS")
    paths = (
        [os.environ.get("EASYBUILD_HOOKS"), _get_configured_hooks()]
        if explicit_path is None
        else [explicit_path]
    )
    for path in filter(None, paths):
        if os.path.realpath(path) != _HOOKS_PATH:
            return dict(load_hooks(path))
    return {}


def _load_module(block: Any, base: Mapping[str, str]) -> Dict[str, str]:
    """The environment that loading the module in `base` gives."""
    current, initial, original = dict(os.environ), block.initial_environ, dict(ORIG_OS_ENVIRON)
    try:
        # EasyBuild loads a module in `initial_environ`, with the LD_* values of ORIG_OS_ENVIRON.
        block.initial_environ = dict(base)
        ORIG_OS_ENVIRON.clear()
        ORIG_OS_ENVIRON.update(base)
        if build_option("sanity_check_only"):
            block.load_module(purge=True, verbose=False)
            return dict(os.environ)
        fake_module = block.load_fake_module(purge=True)
        environment = dict(os.environ)
        block.clean_up_fake_module(fake_module)
        return environment
    finally:
        block.initial_environ = initial
        ORIG_OS_ENVIRON.clear()
        ORIG_OS_ENVIRON.update(original)
        restore_env(current)
        block.modules_tool.set_mod_paths()


def _get_module_environment(block: Any) -> Dict[str, str]:
    """What a user has after loading only this module."""
    initial = block.initial_environ
    base = {name: initial[name] for name in initial if not _NOT_INHERITED.fullmatch(name)}
    if _ENVIRONMENT.get("LINKAUDIT_LIBRARY_PATH"):
        base["LD_LIBRARY_PATH"] = _ENVIRONMENT["LINKAUDIT_LIBRARY_PATH"]
    try:
        environment = _load_module(block, base)
    except EasyBuildError:  # it may have a `prereq` on a module that every user has loaded
        environment = _load_module(block, initial)
        print_warning(
            "%s loads only after other modules, so linkaudit uses the environment of this shell",
            block.short_mod_name,
            silent=block.silent,
        )
    runtime_dependencies = block.cfg.dependencies(runtime_only=True)
    build_dependencies = block.cfg.dependencies(build_only=True)
    environment["LINKAUDIT_DEPENDENCIES"] = _join_prefixes(runtime_dependencies, environment)
    environment["LINKAUDIT_BUILD_DEPENDENCIES"] = _join_prefixes(build_dependencies, os.environ)
    return environment


def _join_prefixes(dependencies: Any, environment: Mapping[str, str]) -> str:
    """The prefixes of those `dependencies` whose modules export a library directory."""
    names = [item["name"] for item in dependencies if not item["external_module"]]
    prefixes = [environment.get(get_software_root_env_var_name(name)) for name in names]
    library_path = ":".join(
        environment.get(name, "") for name in ("LIBRARY_PATH", "LD_LIBRARY_PATH")
    )
    offered = set(map(os.path.dirname, library_path.split(":")))
    return ":".join(prefix for prefix in prefixes if prefix and prefix in offered)


def _run_linkaudit(
    block: Any, environment: Mapping[str, str]
) -> "subprocess.CompletedProcess[bytes]":
    command = [_COMMAND, "check", "--profile", "post-build", block.installdir]
    if not block.build_in_installdir:
        command += ["--build-dir", block.builddir]
    with tempfile.NamedTemporaryFile(prefix="linkaudit-env-") as file:
        file.write(os.fsencode("".join(f"{name}={value}\0" for name, value in environment.items())))
        file.flush()
        command += ["--env-file", file.name, *_OPTIONS]
        block.log.info("Running %s", " ".join(map(shlex.quote, command)))
        return subprocess.run(
            command,
            env=_ENVIRONMENT,
            cwd=_DIRECTORY,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )


def _audit_installation(block: Any) -> None:
    result = _run_linkaudit(block, _get_module_environment(block))
    report = result.stdout.decode("utf-8", "replace").rstrip()
    block.log.info("linkaudit exited with %s:\n%s", result.returncode, report)
    if result.returncode == 2 and "\nlinkaudit: nothing to audit" in "\n" + report:
        return  # scripts, data or a bundle of other modules
    if result.returncode:
        # EasyBuild rewraps an error's text, so the findings are printed separately.
        print_warning("%s", report, silent=block.silent)
        if _ENVIRONMENT.get("LD_LIBRARY_PATH") and "error[missing-library]" in report:
            print_warning(
                "The audit ignores this shell's LD_LIBRARY_PATH. "
                "List in LINKAUDIT_LIBRARY_PATH the directories that every user has there.",
                silent=block.silent,
            )
        verdict = "found faults in" if result.returncode == 1 else "could not audit"
        raise EasyBuildError("linkaudit %s %s", verdict, block.installdir)
    # print_msg wraps long lines, which would break the command in a fix.
    print_report = print_warning if "warning[" in report else print_msg
    print_report("linkaudit: %s", report, silent=block.silent)


_COMMAND = _find_command()
_OPTIONS = shlex.split(os.environ.get("LINKAUDIT_OPTIONS", ""))
_SITE_HOOKS = _load_site_hooks()
globals().update(_SITE_HOOKS)


def post_sanitycheck_hook(block: Any, *args: Any, **kwargs: Any) -> None:
    """The last hook that runs before the module is installed."""
    if "post_sanitycheck_hook" in _SITE_HOOKS:
        _SITE_HOOKS["post_sanitycheck_hook"](block, *args, **kwargs)
    if not block.dry_run:
        _audit_installation(block)
