"""Which format goes to which file."""

import os
from collections.abc import Sequence

from linkaudit.cli.option_values import OptionValues
from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.report.files import IS_INPUT, check_destination, is_stream
from linkaudit.report.input_monitor import InputMonitor

_SUFFIXES = {
    ".sarif": "sarif",
    ".sarif.json": "sarif",
    ".json": "json",
    ".xml": "junit",
    ".html": "html",
    ".htm": "html",
    ".dot": "dot",
    ".gv": "dot",
}
_INPUT_OPTIONS = ("path", "env_file", "host", "interpreter", "command")
_INPUT_LIST_OPTIONS = (
    "paths",
    "files",
    "since",
    "without_lists",
    "config_files",
    "ignore_files",
    "shared_ignore_files",
)


def resolve_destinations(option_values: OptionValues, formats: Sequence[str]) -> OptionValues:
    """Add `files_to_write`, the format of each output path, after checking that it is writable."""
    output_specs = [*option_values.get("outputs", ())]
    if "sarif_file" in option_values:
        output_specs.append(f"sarif={option_values['sarif_file']}")
    inputs = _list_inputs(option_values)
    ignore_paths = [
        *map(os.path.realpath, option_values.get("ignore_files", ()))
    ]  # may not exist yet
    files: dict[str, str] = {}
    for spec in output_specs:
        name, path = _parse_output_spec(spec, option_values.get("format"), formats)
        if os.path.realpath(path) in map(os.path.realpath, files):
            raise UsageError(f"{path}: named as an output twice")
        if os.path.realpath(path) in ignore_paths and not os.path.exists(path):
            raise UsageError(f"{path}: {IS_INPUT}")
        check_destination(path, inputs)
        files[path] = name
    if option_values.get("generate_ignore"):
        check_destination(
            option_values["ignore_files"][-1], _list_inputs(option_values | {"ignore_files": ()})
        )
    # `-f html -o page.html` asks for a file, not for a page on the terminal as well. Scripts rely
    # on `-f json` whatever else is written.
    stdout_override = (
        {"format": "text"} if option_values.get("format") in {*files.values()} - {"json"} else {}
    )
    input_monitor = InputMonitor(path for path in files if not is_stream(path))
    return (
        option_values | stdout_override | {"files_to_write": files, "input_monitor": input_monitor}
    )


def _list_inputs(option_values: OptionValues) -> list[str]:
    """The files that the options name. `InputMonitor` detects those that the audit discovers."""
    paths = [option_values[name] for name in _INPUT_OPTIONS if name in option_values]
    paths += [path for name in _INPUT_LIST_OPTIONS for path in option_values.get(name, ())]
    if option_values.get("compare"):
        paths += [spec.partition("=")[2] for spec in option_values["files"]]
    return paths


def _parse_output_spec(
    spec: str, default_format: str | None, formats: Sequence[str]
) -> tuple[str, str]:
    name, equals, path = spec.partition("=")
    if not (equals and name.isalpha()):
        path, lower_spec = spec, spec.lower()
        text_format = "text" if lower_spec.endswith((".txt", ".log")) else ""
        name = next(
            (f for suffix, f in _SUFFIXES.items() if lower_spec.endswith(suffix)),
            default_format or text_format,
        )
    if not (name and path):
        raise UsageError(
            f"--output {spec}: write FORMAT=FILE, where FORMAT is one of {', '.join(formats)}"
        )
    if name not in formats:
        raise UsageError(f"--output {spec}: {format_unknown_name('format', name, formats)}")
    return name, "/dev/stdout" if path == "-" else path
