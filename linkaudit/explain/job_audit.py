"""The audit behind `explain --target`: which files it covers, and what it leaves out."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from linkaudit import audit
from linkaudit.elf.file import read_elf
from linkaudit.errors import LinkauditError
from linkaudit.explain.messages import Message
from linkaudit.explain.scan import Occurrence
from linkaudit.globs import Globs
from linkaudit.inventory.paths import get_caller_environment, resolve_target_paths
from linkaudit.memo import Memo
from linkaudit.results.report import Report
from linkaudit.results.tree import Dependency
from linkaudit.results.waiver_lines import escape_glob
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings

_DLOPEN_ADVICE = "name the plugin with --dlopen"


class JobAudit:
    """Audits `target`, and as its plugins those of `named_files` that it does not load itself."""

    def __init__(
        self,
        target: str,
        named_files: Iterable[str],
        rule_ids: Sequence[str],
        rulebook: Rulebook,
        options: Mapping[str, Any],
    ) -> None:
        self._settings = settings = Settings.parse_options(options)
        self._options, self._rule_ids, self._rulebook = dict(options), rule_ids, rulebook
        self._root = resolve_target_paths(settings, [])[0]
        self.launch, self.host = settings.launch, settings.host
        target = self._find_command(target)
        self.paths = [target]
        self._dependencies: list[Dependency] = []
        with suppress(LinkauditError):  # the audit reports it
            self._dependencies = audit.dependencies(target, **options)
        self._is_static = len(self._dependencies) == 1
        self._file_gaps: dict[str, str] = {}  # why a named file is not audited
        for path in dict.fromkeys(named_files) if self._dependencies else ():
            self._add_named_file(path)
        # By the facts that a message implies about the site.
        self.reports: Memo[tuple[str, ...], Report] = Memo(self._run_audit)

    def _find_command(self, target: str) -> str:
        if "/" in target or os.path.lexists(target):
            return target
        environment = self._root.get_program_environment(get_caller_environment(self._settings))
        return self._root.find_command(target, environment.get("PATH")) or target

    def _resolve_path(self, path: str) -> str | None:
        return None if "\0" in path else self._root.get_real_path(os.path.abspath(path))

    def is_loaded(self, path: str) -> bool:
        """Whether a file of the same name as `path` is audited."""
        names = (os.path.basename(row.path) for row in self._dependencies if row.path)
        return os.path.basename(path) in names

    def _add_named_file(self, path: str) -> None:
        loaded_paths = [row.path for row in self._dependencies if row.path]
        real_path = self._resolve_path(path)
        if real_path is None:
            # A relative path starts from the job's directory, so only its file name is compared.
            names = map(os.path.basename, loaded_paths)
            if path.startswith("/") or os.path.basename(path) not in names:
                self._file_gaps[path] = "does not exist here"
        elif real_path not in map(self._resolve_path, loaded_paths):
            host = self.host or (self.paths[0] if self._is_target_a_program else "")
            try:
                self._dependencies += audit.dependencies(path, **self._options | {"host": host})
            except LinkauditError as error:
                self._file_gaps[path] = f"cannot be audited ({error})"
            else:
                self.host = host
                self.paths.append(path)

    @cached_property
    def _is_target_a_program(self) -> bool:
        real_path = self._resolve_path(self.paths[0])
        return read_elf(
            self._root.get_host_path(real_path) if real_path else self.paths[0]
        ).is_program

    def _run_audit(self, implied_facts: tuple[str, ...]) -> Report:
        overrides: dict[str, Any] = {
            "enable_list": [*self._settings.enable_list, *self._rule_ids],
            "assume": [*implied_facts, *self._settings.assume],  # the user's facts take precedence
            "host": self.host,
        }
        return audit.check(self.paths, **self._options | overrides)

    def list_coverage_gaps(self, message: Message, occurrences: list[Occurrence]) -> Iterator[str]:
        """Why `message` may concern something that was not audited."""
        named_files = [path for occurrence in occurrences for path in occurrence.files]
        for path in filter(self._file_gaps.__contains__, named_files):
            yield f"the log names {path}, which {self._file_gaps[path]}"
        if any(occurrence.is_truncated for occurrence in occurrences):
            yield "the log names more files or symbols than are recorded"
        if not self._dependencies:
            yield f"{self.paths[0]} could not be loaded"
        if self._is_static:
            yield f"{self.paths[0]} loads no shared library"
        subjects = [name for occurrence in occurrences for name in occurrence.subjects]
        for subject in subjects if message.subject else ():
            if not self._is_needed(message.subject, subject):
                yield f"no audited file needs {subject}; {_DLOPEN_ADVICE}"
        is_located = named_files or (message.subject and subjects) or self._settings.dlopen
        if not is_located and self._opens_plugins:
            yield f"{self.paths[0]} opens plugins that were not audited; {_DLOPEN_ADVICE}"

    def _is_needed(self, kind: str, name: str) -> bool:
        if kind == "library":
            names = (text for row in self._dependencies for text in (row.name, row.path) if text)
            return os.path.basename(name) in map(os.path.basename, names)
        options = self._options | {"host": self.host}
        return any(audit.bindings(path, escape_glob(name), **options) for path in self.paths)

    @cached_property
    def _opens_plugins(self) -> bool:
        """Whether the target is an interpreter, or calls dlopen itself."""
        interpreters = Globs(self._rulebook.get_table("interpreter_libraries"))
        if any(os.path.basename(row.name) in interpreters for row in self._dependencies):
            return True
        rows = audit.bindings(self.paths[0], "dlopen", **self._options)
        return any(row.source == self._dependencies[0].path for row in rows)
