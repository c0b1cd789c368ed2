"""The auditors of a fix search, which are replaced when their caches exceed a limit."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from linkaudit.checks.interposition.displaced import InterpositionFinder
from linkaudit.fixes import edits as kinds
from linkaudit.fixes.edits import Edits, apply_to_file, apply_to_variables, select_edits
from linkaudit.inventory.targets import Target, Unit
from linkaudit.loader.environment import Environment
from linkaudit.results.collector import Collector
from linkaudit.results.fact import TargetResult
from linkaudit.scenarios.context import Context
from linkaudit.scenarios.unresolved import UnresolvedReferences

# Of symbol data. The tables derived from it take about four times as much.
CACHE_LIMIT_BYTES = 128 << 20
_AUDITOR_BYTES = 1 << 20  # estimated, for the caches that hold no symbols


class Auditor(Protocol):
    """The engine's `Session`."""

    context: Context

    def audit(self, target: Target, collector: Collector) -> TargetResult: ...
    def audit_unit(self, unit: Unit, collector: Collector) -> TargetResult: ...


class AuditorCache:
    """A reference to one of its contexts that outlives `release_memory` keeps that memory."""

    def __init__(self, base: Auditor, create_auditor: Callable[[Context], Auditor]) -> None:
        self._create_auditor = create_auditor
        self._auditors: dict[Edits, Auditor] = {(): base}
        self._worker_count = 1
        # A serial audit's cache is in memory already, and freeing it can take a second.
        self._min_limit_bytes = base.context.files.memory_bytes * 9 // 8

    def get_auditor(self, edits: Edits = ()) -> Auditor:
        if edits not in self._auditors:
            context = _create_edited_context(self.get_context(), edits)
            self._auditors[edits] = self._create_auditor(context)
        return self._auditors[edits]

    def get_context(self) -> Context:
        """Of the unedited system."""
        return self._auditors[()].context

    @contextmanager
    def use_auditor(self, edits: Edits) -> Iterator[Auditor]:
        """For one target."""
        self.release_memory()
        bytes_before = self._count_bytes()
        yield self.get_auditor(edits)
        # Fit the largest scenario, or each of its targets would read it again.
        self._min_limit_bytes = max(self._min_limit_bytes, 2 * (self._count_bytes() - bytes_before))

    @contextmanager
    def divide_limit(self, worker_count: int) -> Iterator[None]:
        """For the processes that are forked meanwhile."""
        self._worker_count = worker_count
        try:
            yield
        finally:
            self._worker_count = 1

    def release_memory(self) -> None:
        """Drop every cache if they exceed the limit. No result depends on them."""
        limit_bytes = max(CACHE_LIMIT_BYTES // self._worker_count, self._min_limit_bytes)
        if self._count_bytes() > limit_bytes:
            self._auditors = {(): self._create_auditor(_create_empty_context(self.get_context()))}
            gc.collect()

    def _count_bytes(self) -> int:
        return sum(
            item.context.files.memory_bytes + _AUDITOR_BYTES for item in self._auditors.values()
        )


def _create_empty_context(base: Context) -> Context:
    return Context(base.settings, base.rulebook, base.root, base.environment)


def _create_edited_context(base: Context, edits: Edits) -> Context:
    settings = base.settings
    for edit in select_edits(edits, kinds.LAUNCH):
        settings = settings._replace(launch=edit.value)
    symlinks = {edit.subject: edit.value for edit in select_edits(edits, kinds.SYMLINK)}
    variables = apply_to_variables(base.environment.variables, edits)
    context = Context(
        settings,
        base.rulebook,
        base.root.copy_with_symlinks(symlinks) if symlinks else base.root,
        Environment(variables, base.environment.cwd),
    )
    context.share_analyses(base, InterpositionFinder)
    resolver = base.get_shared(UnresolvedReferences).resolver
    context.get_shared(UnresolvedReferences).resolver = resolver
    file_edits = select_edits(edits, *kinds.FILE_KINDS)
    edited_files = {
        path: apply_to_file(
            base.files.open_object(path).file, [edit for edit in file_edits if edit.subject == path]
        )
        for path in {edit.subject for edit in file_edits}
    }
    context.files.share_cache(base.files, edited_files)
    if not symlinks and not select_edits(edits, *kinds.NEEDED_KINDS):
        context.indexer = base.indexer  # its records hold no search path
    return context
