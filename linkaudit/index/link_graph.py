"""An index of DT_NEEDED entries alone, which reuses what an audit's workers have read."""

from collections.abc import Iterable, Mapping

from linkaudit.index.installation import Indexer
from linkaudit.index.table import FileRecord, FileTable, create_link_record
from linkaudit.loader.files import Files, Linkage, get_linkage
from linkaudit.rulebook.rulebook import Rulebook


class LinkIndexer(Indexer):
    """Its indexes find dependents and libraries, but no definers or callers of dlopen."""

    def __init__(
        self, files: Files, rulebook: Rulebook, linkages: Mapping[str, Linkage | None]
    ) -> None:
        """No path in `linkages` is opened. None stands for anything but a valid ELF file."""
        super().__init__(files, rulebook)
        self._linkages = linkages

    def create_named_table(self, paths: Iterable[str]) -> FileTable:
        """Each record has its path as given, with no symlink followed."""
        return FileTable(filter(None, map(self._records.__getitem__, paths)))

    def _read_record(self, real_path: str) -> FileRecord | None:
        if real_path in self._linkages:
            linkage = self._linkages[real_path]
        else:
            resolved_path = self._root.get_real_path(real_path)
            file = self._files.peek_file(resolved_path) if resolved_path else None
            linkage = get_linkage(file) if file else None
        return create_link_record(real_path, linkage) if linkage else None
