"""Edits as POSIX shell lines and as prose.

Every line can be repeated, and a change to a variable is relative to its current value. So the
commands of several findings work in sequence. `--set-rpath` is the exception: see `search`.
"""

import re
import stat
from collections.abc import Iterator

from linkaudit.fixes import edits as kinds
from linkaudit.fixes.edits import Edit, Edits, apply_to_file, list_search_entries, select_edits
from linkaudit.loader.files import Files, Object
from linkaudit.results.finding import Finding
from linkaudit.results.wording import Variant, render_template, render_variants
from linkaudit.text import format_truncated_list
from linkaudit.text import quote_shell_word as quote

_DESCRIPTIONS = {
    kinds.PREPEND_ENTRY: "put {value} first in {subject}",
    kinds.REMOVE_ENTRY: "take {value} out of {subject}",
    kinds.SET_VARIABLE: "set {subject}={value}",
    kinds.PREPEND_PATH: "put {value} first in the search path of {subject}",
    kinds.APPEND_PATH: "add {value} to the search path of {subject}",
    kinds.REMOVE_PATH: "take {value} out of the search path of {subject}",
    kinds.LINK_FIRST: "link {value} first in {subject}",
    kinds.REMOVE_NEEDED: "unlink {value} from {subject}",
    kinds.REPLACE_NEEDED: "make {subject} need {value}",
    kinds.SET_INTERPRETER: "make {value} the interpreter of {subject}",
    kinds.SYMLINK: "create the symlink {subject} to {value}",
    kinds.LAUNCH: "launch with {value}",
}
_PLACEHOLDER = r"\b(DIR|NEW_PATH|LOADER|its module)\b"


def format_commands(edits: Edits, files: Files) -> tuple[str, ...]:
    """`files` holds the unedited files."""
    get_host_path = files.root.get_host_path
    lines = [
        f"ln -sfn {quote('./' * edit.value.startswith('-') + edit.value)} "
        + quote(get_host_path(edit.subject))
        for edit in select_edits(edits, kinds.SYMLINK)
    ]
    file_edits = select_edits(edits, *kinds.FILE_KINDS)
    for path in sorted({edit.subject for edit in file_edits}):
        own_edits = tuple([edit for edit in file_edits if edit.subject == path])
        lines += _format_file_commands(files.open_object(path), own_edits, files)
    for _, unloaded, loaded, _ in select_edits(edits, kinds.MODULE):
        names = [quote(name) for name in (unloaded, loaded) if name]
        lines.append(f"module {_get_module_verb(unloaded, loaded)} {' '.join(names)}")
    lines += map(_format_export, select_edits(edits, *kinds.VARIABLE_KINDS))
    lines += [f"{edit.value} {quote(edit.subject)}" for edit in select_edits(edits, kinds.LAUNCH)]
    return tuple(lines)


def _get_module_verb(unloaded: str, loaded: str) -> str:
    return "swap" if unloaded and loaded else "load" if loaded else "unload"


def _format_export(edit: Edit) -> str:
    name, value = edit.subject, quote(edit.value)
    if edit.kind == kinds.PREPEND_ENTRY:
        value += f'"${{{name}:+:${name}}}"'
    elif edit.kind == kinds.REMOVE_ENTRY:  # unset, since the entry may break tr and grep too
        pipeline = f"tr : '\\n' | grep -vxF -e {value} | paste -sd: -"
        value = f'"$(v=${name}; unset {name}; printf %s "$v" | {pipeline})"'
    return f"export {name}={value}"


def _format_file_commands(target: Object, edits: Edits, files: Files) -> Iterator[str]:
    host_path = files.root.get_host_path(target.real_path)
    path, status = quote(host_path), files.root.get_status(target.real_path)
    if status and status.st_nlink > 1:  # patchelf writes in place, and conda shares inodes
        temporary_path = quote(f"{host_path}.unlinked")
        yield f"cp -p {path} {temporary_path} && mv -f {temporary_path} {path}"
    is_read_only = not target.file.mode & stat.S_IWUSR
    if is_read_only:
        yield f"chmod u+w {path}"
    # One operation a call: patchelf can corrupt a file when it combines them.
    yield from (f"patchelf {options} {path}" for options in _iter_patchelf_options(target, edits))
    if is_read_only:
        yield f"chmod u-w {path}"


def _iter_patchelf_options(target: Object, edits: Edits) -> Iterator[str]:
    if select_edits(edits, *kinds.PATH_KINDS):
        file = apply_to_file(target.file, edits)
        text = ":".join(list_search_entries(file))
        force = "--force-rpath " if file.rpath else ""  # or a DT_RPATH becomes a DT_RUNPATH
        yield f"{force}--set-rpath {quote(text)}" if text else "--remove-rpath"
    for kind, _, value, old_value in edits:
        if kind in (kinds.LINK_FIRST, kinds.REMOVE_NEEDED):
            yield f"--remove-needed {quote(value)}"
        if kind == kinds.LINK_FIRST:
            yield f"--add-needed {quote(value)}"
        elif kind == kinds.REPLACE_NEEDED:
            yield f"--replace-needed {quote(old_value)} {quote(value)}"
        elif kind == kinds.SET_INTERPRETER:
            yield f"--set-interpreter {quote(value)}"


def describe_edits(edits: Edits, module_names: dict[str, str]) -> str:
    """`module_names` gives the module that a directory belongs to."""
    subjects: dict[tuple[str, str], list[str]] = {}
    for kind, subject, value, _ in edits:
        label = subject.rpartition("/")[2] if kind in kinds.FILE_KINDS else subject
        subjects.setdefault((kind, value), []).append(label)
    clauses = []
    for (kind, value), labels in subjects.items():
        subject = format_truncated_list(labels, 2)
        if kind == kinds.MODULE:
            names = " for ".join(filter(None, (subject, value)))
            clauses.append(f"{_get_module_verb(subject, value)} the module {names}")
        else:
            value += f" (of the module {module_names[value]})" if value in module_names else ""
            clauses.append(_DESCRIPTIONS[kind].format(subject=subject, value=value))
    return ", and ".join(clauses)


def attach_fix(
    finding: Finding, commands: tuple[str, ...], description: str, directory: str
) -> Finding:
    """`finding` with `commands`, and `description` in place of a fix that has a placeholder.

    `directory` is given if `description` changes only the environment.
    """

    def replace_placeholder(variant: Variant) -> Variant:
        fields = dict(variant.fields)
        if not re.search(_PLACEHOLDER, render_template(variant.fix, fields)):
            return variant
        template = "{proved}"
        if directory and "{flag}DIR" in variant.fix:
            template += "; to make that last, relink {needed_by} with {flag}{proved_directory:q}"
        fields |= {"proved": description, "proved_directory": directory}
        return variant._replace(fix=template, fields=tuple(fields.items()))

    variants = frozenset(map(replace_placeholder, finding.variants))
    fix = render_variants(variants)[1]
    return finding._replace(fix=fix, variants=variants, fix_commands=commands)
