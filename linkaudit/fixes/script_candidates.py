"""Proposing edits of a job script for a finding, in order of preference. None is proved yet."""

import os
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import chain, zip_longest

from linkaudit.fixes.modulefiles import list_module_names, map_directories_to_modules
from linkaudit.fixes.script_text import ScriptText
from linkaudit.jobs.launcher_options import translate_options
from linkaudit.memo import Memo
from linkaudit.results.finding import Finding
from linkaudit.scenarios.context import Context
from linkaudit.site.mpi import defines_symbol

_MAX_MODULES = 6  # tried for one finding
_NAME = r"\w[\w.+/@-]*"
# The prefix, the names, and a comment or a redirection.
_MODULE_LINE = re.compile(
    rf"((?:.*[;&]\s*|\s*)(?:module\s+(?:load|add)|ml(?:\s+load)?)\s+)({_NAME}(?:[ \t]+{_NAME})*)"
    r"(\s*|\s+[#>|&].*|\s*;.*)"
)
# The indentation, `export`, the variable, a quote, the value, and a comment.
_ASSIGNMENT_LINE = re.compile(
    r"""(\s*)(export\s+)?(LD_LIBRARY_PATH|LD_PRELOAD)=("?)([^\s"'`;&|()]*)\4(\s*|\s+#.*)"""
)
_OLD_PATHS = ("$LD_LIBRARY_PATH", "${LD_LIBRARY_PATH}")
_LAUNCHER_WORD = re.compile(r"(?<![\w./$-])(?:[\w./-]*/)?(?:mpirun|mpiexec)[\w.]*(?=[ \t\"'])")
# Each option with at most two values, and no path: a program's own options must not change.
_LAUNCHER_OPTIONS = re.compile(
    _LAUNCHER_WORD.pattern + r"((?:[ \t]++(?:--?(?:mca|g?env)[ \t]++\w++(?:=|[ \t]++)\S++"
    r"|--?(?:allow-run-as-root|genvall|oversubscribe|use-hwthread-cpus)\b"
    r"|-\S++(?:[ \t]++[^\s./-]\S*+)?))*+)"
)
_SRUN_WORD = re.compile(r"(?<![\w.$-])srun(?=[ \t\"'])")
_MAX_LINE_LENGTH = 1024


def get_family(module_name: str) -> str:
    return module_name.partition("/")[0]


def _get_version_key(module_name: str) -> list[str]:
    return [part.zfill(12) for part in re.split(r"(\d+)", module_name)]


def _list_modules(modulepath: Sequence[str]) -> list[str]:
    """Newest first. A name that a shell would expand is omitted."""
    names = {name for top in modulepath for name in list_module_names(top)}
    return sorted(filter(re.compile(_NAME).fullmatch, names), key=_get_version_key, reverse=True)


def _iter_lines(script: ScriptText, last_index: int) -> Iterator[tuple[int, str]]:
    """The lines that may be edited, backwards from `last_index`."""
    for index in range(last_index, 0, -1):
        line = script.lines[index]
        if len(line) <= _MAX_LINE_LENGTH and not line.lstrip().startswith("#"):
            yield index, line


def _iter_module_lines(script: ScriptText, last_index: int) -> Iterator[tuple[int, re.Match[str]]]:
    for index, line in _iter_lines(script, last_index):
        if (match := _MODULE_LINE.fullmatch(line)) and match[2].split()[0] != "purge":
            yield index, match


def _replace_module(
    script: ScriptText, index: int, match: re.Match[str], old_name: str, new_name: str
) -> ScriptText:
    """An empty `new_name` removes the module."""
    names = " ".join(filter(None, (new_name if n == old_name else n for n in match[2].split())))
    if names:
        return script.replace_line(index, match[1] + names + match[3])
    is_alone = not re.search(r"[;&]", match[1] + match[3])
    return script.disable_line(index) if is_alone else script


class ScriptCandidates:
    def __init__(self, context: Context) -> None:
        self._context, self._root = context, context.root
        self._modules_by_directory: Memo[str, dict[str, list[str]]] = Memo(
            lambda top: map_directories_to_modules(top, self._root)
        )

    def iter_edits(
        self,
        script: ScriptText,
        finding: Finding,
        index: int,
        modulepath: Sequence[str],
        *,
        may_remove: bool,
    ) -> Iterator[ScriptText]:
        """`index` is that of the first line that has `finding`.

        Without `may_remove`, no edit takes a module or a variable out of the environment.
        """
        fields = dict(min(finding.variants).fields) if finding.variants else {}
        if finding.rule == "module-load-failed":
            yield from _iter_name_corrections(script, index, modulepath)
        elif finding.rule == "script-command-fails":
            yield from _iter_command_edits(script, index, fields)
        elif finding.rule == "mpi-launch":
            yield from _iter_launch_edits(script, index, fields.get("working", ""))
        else:
            providers = self._list_providers(finding, fields, modulepath)
            suitable = [name for name, is_suitable in providers.items() if is_suitable]
            may_remove &= finding.rule != "missing-library"
            yield from _iter_replacements(script, index, suitable)
            if may_remove:
                loaded_names = dict(finding.details).get("loaded modules", "").split()
                yield from _iter_removals(
                    script, index, set(map(get_family, providers)), loaded_names
                )
            yield from _iter_additions(script, index, suitable)
            yield from self._iter_computed_versions(script, index, modulepath)
            if may_remove and self._context.environment.get("LD_LIBRARY_PATH"):  # the submitter's
                first_index = min(i for i, line in _iter_lines(script, index) if line.strip())
                yield script.insert_command(first_index, "unset LD_LIBRARY_PATH")

    def _iter_computed_versions(
        self, script: ScriptText, last_index: int, modulepath: Sequence[str]
    ) -> Iterator[ScriptText]:
        """Other versions of the modules whose files compute their directories."""
        tables = map(self._modules_by_directory.__getitem__, modulepath)
        located = {name for table in tables for names in table.values() for name in names}
        others = [name for name in _list_modules(modulepath) if name not in located]
        for index, match in _iter_module_lines(script, last_index):
            for name in match[2].split():
                versions = [other for other in others if get_family(other) == get_family(name)]
                for other in versions[:_MAX_MODULES]:
                    yield _replace_module(script, index, match, name, other)

    def _list_providers(
        self, finding: Finding, fields: dict[str, str], modulepath: Sequence[str]
    ) -> dict[str, bool]:
        """The modules that have a library of the finding, and whether theirs may serve.

        The newest of each family come first, and a small package before a whole distribution.
        """
        names = {os.path.basename(fields.get("name", ""))}
        if finding.rule != "missing-library":
            objects = list(filter(None, map(self._context.files.get, finding.objects)))
            names |= {item.file.soname or "" for item in objects}
            names.update(objects[0].file.needed if objects else ())
        required = finding.symbols[:1] if finding.rule.startswith("missing-") else ()
        is_suitable: dict[str, bool] = {}
        sizes: dict[str, int] = {}
        for top in modulepath:
            for directory, modules in self._modules_by_directory[top].items():
                listing = self._root.get_listing(directory) or frozenset()
                paths = (f"{directory}/{name}" for name in names & listing)
                for library in filter(None, map(self._context.files.get, paths)):
                    has_symbol = not required or defines_symbol(library.file, *required)
                    for module in filter(re.compile(_NAME).fullmatch, modules):
                        is_suitable[module] = has_symbol or is_suitable.get(module, False)
                        sizes.setdefault(get_family(module), len(listing))
        newest_first = sorted(is_suitable, key=_get_version_key, reverse=True)
        families = [
            [module for module in newest_first if get_family(module) == family]
            for family in sorted(sizes, key=lambda family: (sizes[family], family))
        ]
        ordered = filter(None, chain.from_iterable(zip_longest(*families)))
        return {module: is_suitable[module] for module in ordered}


def _iter_assignment_lines(
    script: ScriptText, last_index: int
) -> Iterator[tuple[int, re.Match[str]]]:
    for index, line in _iter_lines(script, last_index):
        if match := _ASSIGNMENT_LINE.fullmatch(line):
            yield index, match


def _iter_replacements(
    script: ScriptText, last_index: int, modules: list[str]
) -> Iterator[ScriptText]:
    module_lines = list(_iter_module_lines(script, last_index))
    for index, match in module_lines:
        if re.match(r"\s+\|(?!\|)", match[3]):  # a pipeline loads the module in a subshell
            yield script.replace_line(index, match[1] + match[2])
    for index, match in _iter_assignment_lines(script, last_index):
        yield from (script.replace_line(index, line) for line in _iter_assignments(match))
    for index, match in module_lines:
        for name in match[2].split():
            versions = [other for other in modules if get_family(other) == get_family(name)]
            for other in versions[:_MAX_MODULES]:
                yield _replace_module(script, index, match, name, other)


def _iter_removals(
    script: ScriptText, last_index: int, families: set[str], loaded_names: list[str]
) -> Iterator[ScriptText]:
    yield from (
        script.disable_line(index) for index, _ in _iter_assignment_lines(script, last_index)
    )
    for index, match in _iter_module_lines(script, last_index):
        for name in match[2].split():
            if get_family(name) in families:
                yield _replace_module(script, index, match, name, "")
    # One that the submitter, a sourced file or another module has loaded.
    for name in loaded_names:
        if get_family(name) in families and re.fullmatch(_NAME, name):
            yield script.insert_command(last_index, f"module unload {name}")


def _iter_additions(
    script: ScriptText, last_index: int, modules: list[str]
) -> Iterator[ScriptText]:
    """Beside the other modules, unless a later line undoes it there."""
    indexes = [index + 1 for index, _ in _iter_module_lines(script, last_index - 1)]
    for index in dict.fromkeys((*indexes[:1], last_index)):
        for name in modules[:_MAX_MODULES]:
            yield script.insert_command(index, f"module load {name}")


def _iter_assignments(match: re.Match[str]) -> Iterator[str]:
    """The assignment exported, after the modules' directories, or without dropping them."""
    indentation, export, name, quote, value, comment = match.groups()
    entries = value.split(":")
    values = [] if export else [value]
    if quote and "~" in value:
        values.append(re.sub(r"(?<![^:])~(?=/)", "$HOME", value))
    if name == "LD_LIBRARY_PATH" and entries[-1] in _OLD_PATHS:
        values.append(":".join(entries[-1:] + entries[:-1]))
    elif name == "LD_LIBRARY_PATH" and value and name not in value:
        values.append(f"{value}:${name}")
    return (f"{indentation}export {name}={quote}{text}{quote}{comment}" for text in values)


def _iter_name_corrections(
    script: ScriptText, index: int, modulepath: Sequence[str]
) -> Iterator[ScriptText]:
    if not (match := _MODULE_LINE.fullmatch(script.lines[index][:_MAX_LINE_LENGTH])):
        return
    known = _list_modules(modulepath)
    families = {get_family(name).lower(): get_family(name) for name in known}
    for name in match[2].split():
        if name in known or name in families.values():
            continue
        for similar in get_close_matches(get_family(name).lower(), families, 1, 0.85):
            respelled = families[similar] + name.removeprefix(get_family(name))
            versions = [other for other in known if get_family(other) == families[similar]]
            is_complete = "/" not in name or respelled in versions
            for other in [respelled] if is_complete else versions[:_MAX_MODULES]:
                yield _replace_module(script, index, match, name, other)


def _iter_command_edits(
    script: ScriptText, last_index: int, fields: dict[str, str]
) -> Iterator[ScriptText]:
    if "hook" in fields:
        yield script.insert_command(last_index, fields["hook"])
    elif re.fullmatch(r"[\w./+-]+", path := fields.get("script", "")):
        line = re.sub(r"(?<=\s)activate\b", path, script.lines[last_index], count=1)
        yield script.replace_line(last_index, line)
    elif "options" in fields:
        names = [option.lstrip("-") for option in fields["options"].split(", ")]
        for index, line in _iter_lines(script, last_index):
            if match := _LAUNCHER_OPTIONS.search(line):
                start, end = match.span(1)
                options = translate_options(match[1], names)
                yield script.replace_line(index, line[:start] + options + line[end:])


def _iter_launch_edits(script: ScriptText, last_index: int, working: str) -> Iterator[ScriptText]:
    """Only within one kind of launcher, whose other options stay valid."""
    for command in working.split(", or "):
        for index, line in _iter_lines(script, last_index):
            if re.fullmatch(r"srun --mpi=\w+", command) and _SRUN_WORD.search(line):
                stripped = re.sub(r"[ \t]+--mpi(?:=|[ \t]+)\w+", "", line)
                yield script.replace_line(index, _SRUN_WORD.sub(command, stripped, count=1))
            elif re.fullmatch(r"/[\w./+-]+", command):
                yield script.replace_line(index, _LAUNCHER_WORD.sub(command, line, count=1))
