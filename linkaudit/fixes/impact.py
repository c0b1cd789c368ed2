"""Which targets an edit can affect: those that need a changed name, directly or not.

The graph is by DT_NEEDED name and ignores search paths, so it errs toward more targets.
"""

from collections.abc import Callable, Collection, Iterable, Mapping

from linkaudit.fixes import edits as kinds
from linkaudit.fixes.edits import Edit, Edits
from linkaudit.index.link_graph import LinkIndexer
from linkaudit.index.table import FileRecord, FileTable, calls_dlopen
from linkaudit.inventory.targets import Unit
from linkaudit.loader.files import Files, Linkage
from linkaudit.loader.root import is_within, join_path
from linkaudit.memo import Memo, lazy
from linkaudit.prefix import get_prefix
from linkaudit.results.finding import TargetId
from linkaudit.scenarios.context import Context

MAX_GRAPH_FILES = 20_000


class LimitError(Exception):
    """A proof would exceed a limit, so the fix is not offered."""


class ImpactAnalyzer:
    def __init__(
        self,
        get_context: Callable[[], Context],
        units: Mapping[str, Unit],
        linkages: Mapping[str, Linkage | None],
    ) -> None:
        """`linkages` are those of the audited files, which are then not read again."""
        self._get_context, self._units = get_context, units
        self._root, rulebook = get_context().root, get_context().rulebook
        self._indexer = LinkIndexer(Files(self._root), rulebook, linkages)
        self._unit_tables: Memo[str, FileTable] = Memo(
            lambda name: self._create_table(units[name].files)
        )

    @lazy
    def _unit_names_by_path(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for unit in self._units.values():
            for path in unit.files:
                names.setdefault(path, []).append(unit.name)
        return names

    @lazy
    def _audit_table(self) -> FileTable:
        if len(self._units) == 1:
            return self._unit_tables[next(iter(self._units))]
        return self._create_table(self._unit_names_by_path)

    def _create_table(self, paths: Collection[str]) -> FileTable:
        if len(paths) > MAX_GRAPH_FILES:
            raise LimitError
        return self._indexer.create_named_table(paths)

    def find_dependents(self, names: Iterable[str], unit_name: str) -> set[TargetId]:
        """The files of a unit that may load a library in `names`."""
        paths = _compute_closure(names, [self._unit_tables[unit_name]])
        return {TargetId(path, unit_name) for path in paths}

    def find_affected(self, edits: Edits, unit_names: Collection[str]) -> set[TargetId]:
        """`unit_names` are those in whose environment the commands are run."""
        targets: set[TargetId] = set()
        for edit in edits:
            if edit.kind in (*kinds.FILE_KINDS, kinds.SYMLINK):
                targets |= self._find_loaders(edit.subject, min(unit_names))
            elif edit.kind != kinds.LAUNCH:
                for name in unit_names:
                    targets |= self._find_environment_users(edit, self._units[name])
        return targets

    def _find_environment_users(self, edit: Edit, unit: Unit) -> set[TargetId]:
        targets = {TargetId(unit.source, unit.name)} if unit.kind else set()
        if edit.subject == kinds.LIBRARY_PATH and not unit.kind:
            names = self._root.list_names(join_path(unit.environment.cwd, edit.value))
            if "glibc-hwcaps" not in names and "$" not in edit.value:
                return self.find_dependents(names, unit.name)
        return targets | {TargetId(path, unit.name) for path in unit.files}

    def _find_loaders(self, path: str, default_unit: str) -> set[TargetId]:
        """In the audit, and in the prefix of `path` whether that is audited or not."""
        directory, _, name = path.rpartition("/")
        changed, paths = self._get_context().files.get(path), set[str]()
        if changed:
            paths.add(path)
        if not (changed and changed.file.is_executable):
            indexer = self._indexer
            index = indexer.get_whole_prefix(directory, indexer.get_nearby(directory, ()))
            if index.is_truncated:
                raise LimitError
            names = [name, changed.label] if changed else [name]
            paths |= _compute_closure(names, [self._audit_table, *index.tables])
        if changed and calls_dlopen(changed.file) and changed.file.is_program:
            # Its plugins inherit its DT_RPATH and its global scope.
            prefix = get_prefix(directory)
            records = self._audit_table.records
            paths |= {r.path for r in records if not r.is_program and is_within(r.path, prefix)}
        return {
            TargetId(path, unit_name)
            for path in paths
            for unit_name in self._unit_names_by_path.get(path, [default_unit])
        }


def _compute_closure(names: Iterable[str], tables: list[FileTable]) -> set[str]:
    """The paths of the files in `tables` that need one of `names`, recursively."""
    pending, paths = list(names), set[str]()
    visited = set(pending)
    for name in pending:
        for table in tables:
            for record in table.dependents.get(name, ()):
                paths.add(record.path)
                pending += (new_names := _get_names(record) - visited)
                visited |= new_names
    return paths


def _get_names(record: FileRecord) -> set[str]:
    return {record.soname, record.path.rpartition("/")[2]} - {""}
