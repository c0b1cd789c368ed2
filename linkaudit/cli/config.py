"""Finding the configuration and ignore files, and merging the command line over them."""

import os
import sys
from collections.abc import Collection

from linkaudit.cli.option_values import OptionValues
from linkaudit.cli.trust import get_distrust_reason
from linkaudit.errors import UsageError
from linkaudit.results.waiver_lines import IGNORE_FILE
from linkaudit.text import escape_unprintable

SITE_FILE = "/etc/linkaudit/config.yml"
PROJECT_FILE = ".linkaudit.yml"


def apply_configuration(
    option_values: OptionValues, option_names: Collection[str], formats: Collection[str]
) -> OptionValues:
    """Merge `option_values` over the project, user and site files, for `option_names`."""
    should_search = not option_values.get("no_config")
    project_file, project_directory = (
        _find_project("config_file" in option_values) if should_search else (None, "")
    )
    project = option_values.get("config_file", project_file)
    shared_files = _list_shared_files() if should_search else []
    config_files = [*shared_files, *([] if project is None else [project])]
    if config_files:
        from linkaudit.cli.config_file import merge_layers

        option_values = merge_layers(shared_files, project, option_values, option_names, formats)
        option_values["config_files"] = config_files
    if option_values.get("no_strict"):
        option_values["strict"] = False
    if "ignore_files" in option_names and "ignore_files" not in option_values:
        ignore_file = _find_ignore_file(project_directory, option_values)
        option_values["ignore_files"] = [ignore_file] if ignore_file else []
    return option_values


def _find_ignore_file(project_directory: str, option_values: OptionValues) -> str | None:
    """The default ignore file, or under `generate_ignore` the path at which to create it."""
    if not option_values.get("no_config"):
        directories = ["", project_directory] if not _is_cwd(project_directory) else [""]
        for directory in directories:
            if _should_apply(path := os.path.join(directory, IGNORE_FILE), "--ignore-file"):
                return path
    if not option_values.get("generate_ignore"):
        return None
    if reason := get_distrust_reason(IGNORE_FILE):
        raise UsageError(f"not writing {IGNORE_FILE}: {reason}; name it with --ignore-file")
    return IGNORE_FILE


def _is_cwd(directory: str) -> bool:
    return not directory or directory == os.getcwd()


def _list_shared_files() -> list[str]:
    site = os.environ.get("LINKAUDIT_SITE_CONFIG")
    if site and not os.path.exists(site):
        raise UsageError(f"LINKAUDIT_SITE_CONFIG names {site}, which does not exist")
    # Not `expanduser`, which without HOME makes an NSS lookup, possibly over the network.
    home = os.environ.get("XDG_CONFIG_HOME") or f"{os.environ.get('HOME', os.devnull)}/.config"
    paths = [site or SITE_FILE] if site or _should_apply(SITE_FILE, "LINKAUDIT_SITE_CONFIG") else []
    user_file = f"{home}/linkaudit/config.yml"
    return [*paths, user_file] if _should_apply(user_file, "--config-file") else paths


def _find_project(is_overridden: bool) -> tuple[str | None, str]:
    """The nearest project file and its directory. The search stops at a repository root or HOME."""
    try:
        directory = os.getcwd()
    except FileNotFoundError:
        return None, ""
    names = [PROJECT_FILE, ".linkaudit.yaml"]
    while True:
        for name in names:
            path = os.path.join(directory, name)
            # With --config-file it is not read anyway, so there is nothing to report.
            if is_overridden and os.path.lexists(path) and get_distrust_reason(path):
                continue
            if _should_apply(path, "--config-file"):
                return path, directory
        if os.path.lexists(os.path.join(directory, ".git")):
            return None, directory
        parent = os.path.dirname(directory)
        if parent == directory or directory == os.environ.get("HOME"):
            return None, ""
        directory, names = parent, names[:1]


def _should_apply(path: str, option: str) -> bool:
    """Whether a discovered file exists and is trusted. `option` applies an untrusted one."""
    if not os.path.lexists(path):
        return False
    if reason := get_distrust_reason(path):
        message = f"linkaudit: not reading {path}: {reason}; to apply it, name it with {option}"
        print(escape_unprintable(message), file=sys.stderr, flush=True)
        return False
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.samefile(path, os.devnull)):
        raise UsageError(f"{path}: not a regular file")
    return True
