"""The environment inside a container.

Apptainer clears the environment and sources /.singularity.d/env/*.sh. After 99-base.sh it exports
the overrides: APPTAINERENV_*, `--env-file` and `--env`. Last, it restores each host variable that
is still unset, except PATH and LD_LIBRARY_PATH. The first steps are written here as a script, which
the static shell interpreter evaluates.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping

from linkaudit.containers.options import RuntimeOptions
from linkaudit.errors import UsageError
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root, join_path

LIBRARY_DIRECTORY = "/.singularity.d/libs"
START_SCRIPT = "/.singularity.d/start-script"
FINAL_COMMAND = "/.singularity.d/final-command"
_ENV_DIRECTORY = "/.singularity.d/env"
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_OVERRIDE_PREFIXES = ("SINGULARITYENV_", "APPTAINERENV_")  # the later one takes precedence
_PATH_OVERRIDES = ("PREPEND_PATH", "APPEND_PATH", "PATH")
_RUNTIME_PREFIXES = ("APPTAINER_", "SINGULARITY_", *_OVERRIDE_PREFIXES)
_DEFAULT_PATH_LINE = f'[ -n "${{PATH+set}}" ] || export PATH={_DEFAULT_PATH}'
_APPEND_DEFAULT_PATH_LINE = (
    f"for __entry in {_DEFAULT_PATH.replace(':', ' ')}; do "
    'case ":$PATH:" in *":$__entry:"*) ;; *) export PATH="${PATH:+$PATH:}$__entry" ;; esac; done'
)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def list_overrides(options: RuntimeOptions, host: Root, caller: Environment) -> dict[str, str]:
    overrides = {
        name.removeprefix(prefix): value
        for prefix in _OVERRIDE_PREFIXES
        for name, value in caller.variables.items()
        if name.startswith(prefix)
    }
    for path in options.list_items("env-file"):
        try:
            words = shlex.split(os.fsdecode(host.read_file(join_path(caller.cwd, path))), True)
        except (OSError, ValueError) as error:
            raise UsageError(f"Apptainer's --env-file {path}: {error.args[-1]}") from None
        overrides.update(word.partition("=")[::2] for word in words if "=" in word)
    for value in options.get_values("env"):
        settings = value.split(",") if value.count("=") > 1 else [value]
        overrides.update(setting.partition("=")[::2] for setting in settings)
    return {name: v for name, v in overrides.items() if _NAME.fullmatch(name) and name != "HOME"}


def _format_overrides(overrides: Mapping[str, str], options: RuntimeOptions) -> Iterator[str]:
    yield _DEFAULT_PATH_LINE
    for name, value in overrides.items():
        if name == "LD_LIBRARY_PATH" and value:
            value = f"{value}:{LIBRARY_DIRECTORY}"
        if name not in _PATH_OVERRIDES:
            yield f"export {name}={_quote_value(value, options)}"


def _quote_value(value: str, options: RuntimeOptions) -> str:
    """Apptainer expands variables in an override, unless `--no-eval` is given."""
    return shlex.quote(value) if "no-eval" in options.flags else f'"{value.replace('"', '\\"')}"'


def build_start_script(root: Root, overrides: Mapping[str, str], options: RuntimeOptions) -> str:
    """A script that runs FINAL_COMMAND in the environment that the image's files set."""
    lines, override_lines = ["#!/bin/bash", "unset PATH"], [*_format_overrides(overrides, options)]
    for name in root.list_names(_ENV_DIRECTORY):
        if name.endswith(".sh") and not name.startswith(".") and name != "99-runtimevars.sh":
            lines += [_DEFAULT_PATH_LINE] if name == "90-environment.sh" else []
            lines.append(f". {shlex.quote(f'{_ENV_DIRECTORY}/{name}')}")
            if name in ("10-docker2singularity.sh", "10-docker.sh"):
                lines.append(_APPEND_DEFAULT_PATH_LINE)
            elif name == "99-base.sh":
                lines += override_lines
    if not root.is_directory(_ENV_DIRECTORY):
        lines += [". /environment"] if root.get_status("/environment") else []
        lines += override_lines
    lines.append(_DEFAULT_PATH_LINE)
    for name, template in zip(_PATH_OVERRIDES, ('{}:"$PATH"', '"$PATH":{}', "{}"), strict=True):
        if value := overrides.get(name):
            lines.append(f"export PATH={template.format(_quote_value(value, options))}")
    return "\n".join([*lines, FINAL_COMMAND, ""])


def restore_host_variables(
    variables: Mapping[str, str], caller: Environment, options: RuntimeOptions
) -> dict[str, str]:
    """`variables`, with the host's where the image sets none. An empty value unsets the host's."""
    result = dict(variables)
    for name, value in () if "cleanenv" in options.flags else caller.variables.items():
        if name not in ("PATH", "LD_LIBRARY_PATH") and not name.startswith(_RUNTIME_PREFIXES):
            if name not in result:
                result[name] = value
            elif not result[name]:
                del result[name]
    return result
