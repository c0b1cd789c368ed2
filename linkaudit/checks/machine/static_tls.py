"""More initial-exec thread-local storage than glibc reserves for dlopen.

A block must be static if any loaded code reaches it at a fixed offset, so the file that owns it
need not be the one with that code. Blocks present at start-up cost nothing of the reserve.

The static area is aligned at start-up, so a later block that needs more alignment never fits.
"""

from collections.abc import Iterator

from linkaudit.checks._load_mode import EITHER, STARTED, get_load_mode, get_tunable
from linkaudit.checks.base import ProcessCheck
from linkaudit.elf.file import ElfFile
from linkaudit.elf.symbols import Symbol
from linkaudit.elf.tls import get_alignment, get_block_size, list_initial_exec_references
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.search import Search
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.text import format_truncated_list

_TUNABLE = "glibc.rtld.optional_static_tls"
_DEFAULT_TUNABLE_VALUE = 512
_ROUNDING = 64  # the reserve may be larger by up to the thread block's alignment
# The thread control block's alignment, which the static area has at least.
_BASE_ALIGNMENTS = {"aarch64": 32}
_MAX_BASE_ALIGNMENT = 64
_NAMESPACE_TUNABLE, _DEFAULT_NAMESPACE_COUNT, _NAMESPACE_BYTES = "glibc.rtld.nns", 4, 288


class Check(ProcessCheck):
    DATA = ("reserve", "start_up_only")
    conditions = ()

    def prepare(self) -> None:
        data = self.rule.node.get_child("data")
        self._reserve: int = data.get_value("reserve", int)
        self._start_up_only = data.get_strings("start_up_only")
        is_a = self.context.libraries.has_kind
        # The caller of dlopen has loaded the C library already.
        self._sizes: Memo[Object, int] = Memo(
            lambda library: (
                size if (size := get_block_size(library.file)) and not is_a(library, "glibc") else 0
            )
        )
        self._references: Memo[ElfFile, list[Symbol]] = Memo(list_initial_exec_references)
        self._alignments: Memo[Object, int] = Memo(lambda library: get_alignment(library.file))

    def is_relevant(self, loaded_object: Object, search: Search) -> bool:
        return self._sizes[loaded_object] > 0

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        load_mode = get_load_mode(scenario, process)
        if load_mode == STARTED:
            return
        opened = process.steps[1:] or [process]
        dlopened = [library for step in opened for library in step.added]
        reserve = self._get_reserve(process)
        max_alignment = _BASE_ALIGNMENTS.get(process.main.file.machine.name, _MAX_BASE_ALIGNMENT)
        overaligned = [
            library
            for library in process.added
            if self._sizes[library] and self._alignments[library] > max_alignment
        ]
        if not overaligned and sum(map(self._sizes.__getitem__, dlopened)) <= reserve:
            return
        users: dict[Object, list[Object]] = {}
        for step in opened:
            for owner, user in self._list_fixed_uses(step):
                users.setdefault(owner, []).append(user)
        started = process.steps[0].added if process.base else []
        max_alignment = max([max_alignment, *map(self._alignments.__getitem__, started)])
        for owner in overaligned:
            if owner in users and self._alignments[owner] > max_alignment:
                yield self.rule.create_fact(
                    "library-alignment" if load_mode == EITHER else "alignment",
                    cause=[owner.real_path],
                    objects=[owner],
                    library=owner.label,
                    path=owner.path,
                    users=_format_labels(users[owner]),
                    alignment=self._alignments[owner],
                    max_alignment=max_alignment,
                )
        sizes = {
            library: size
            for library in dlopened
            if library in users and (size := self._sizes[library])
        }
        total = sum(sizes.values())
        new = [library for library in sizes if library in process.added]
        if total <= reserve or not new:
            return
        # The fewest blocks without which the rest fits, largest first.
        excess, remaining = [], total
        for owner in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if remaining > reserve:
                excess.append(owner)
                remaining -= sizes[owner]
        largest = excess[0]
        case = "marginal" if total <= reserve + _ROUNDING else ""
        if load_mode == EITHER:
            by_design = any(map(largest.file.symbols.find_definition, self._start_up_only))
            case = "start-up-only" if by_design else "library"
        yield self.rule.create_fact(
            case,
            cause=[largest.real_path],
            objects=[largest, *sizes],
            details=[(f"{size} bytes", library.path) for library, size in sizes.items()],
            library=largest.label,
            path=":".join(owner.path for owner in excess),
            users=_format_labels([user for owner in excess for user in users[owner]]),
            total=total,
            reserve=reserve,
            tuning=total + _DEFAULT_TUNABLE_VALUE,
        )

    def _get_reserve(self, process: Process) -> int:
        tunable_value, namespace_count = (
            get_tunable(process, _TUNABLE),
            get_tunable(process, _NAMESPACE_TUNABLE),
        )
        reserve = self._reserve + (
            0 if tunable_value is None else tunable_value - _DEFAULT_TUNABLE_VALUE
        )
        if namespace_count and 1 <= namespace_count <= 16:  # glibc ignores any other value
            reserve += (namespace_count - _DEFAULT_NAMESPACE_COUNT) * _NAMESPACE_BYTES
        return reserve

    def _list_fixed_uses(self, step: Process) -> Iterator[tuple[Object, Object]]:
        """Each block's owner, with a file whose code reaches that block at a fixed offset."""
        for user in step.added:
            for symbol in self._references[user.file]:
                definition = (
                    next(iter_definitions(step.scope, symbol), None) if symbol.number else None
                )
                if definition or symbol.defined or not symbol.number:
                    yield definition.object if definition else user, user


def _format_labels(libraries: list[Object]) -> str:
    return format_truncated_list(dict.fromkeys(library.label for library in libraries))
