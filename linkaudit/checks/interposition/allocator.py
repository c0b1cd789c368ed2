"""An allocator that replaces `free`, but not every function that allocates blocks for it."""

from collections.abc import Iterable, Iterator

from linkaudit.checks._load_mode import get_steps
from linkaudit.loader.binding import iter_definitions
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process

_ALIGNED_NEW = (
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
)


def find_unreplaced_calls(
    process: Process, allocator: Object, names: Iterable[str]
) -> Iterator[tuple[Object, Object, list[str]]]:
    """Each caller of one of `names` that `allocator` lacks, with the provider and those names."""
    missing = [name for name in names if not allocator.file.symbols.find_definition(name)]
    for caller in process.added if missing else ():
        symbols = caller.file.symbols
        called = [symbols[symbols.imports[name]] for name in missing if name in symbols.imports]
        if not called or _calls_only_for_aligned_new(process, caller, allocator):
            continue
        if actual := next(iter_definitions(process.scope, called[0]), None):
            yield caller, actual.object, [reference.name for reference in called]


def _calls_only_for_aligned_new(process: Process, caller: Object, allocator: Object) -> bool:
    """A C++ run-time imports aligned_alloc for an operator that few programs use."""
    if not caller.file.symbols.find_definition(_ALIGNED_NEW[0]):
        return False
    return bool(allocator.file.symbols.find_definition(_ALIGNED_NEW[0])) or not any(
        name in user.file.symbols.imports
        for step in get_steps(process)
        for user in step.added
        for name in _ALIGNED_NEW
    )
