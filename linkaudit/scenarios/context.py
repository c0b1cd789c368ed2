"""The read-only inputs of an audit, and the caches of what is computed from them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final

from linkaudit.inventory.paths import get_caller_environment
from linkaudit.loader.environment import Environment
from linkaudit.loader.files import Files
from linkaudit.loader.root import Root
from linkaudit.loader.start import Loader
from linkaudit.memo import lazy
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings
from linkaudit.site.libraries import Libraries

if TYPE_CHECKING:
    from linkaudit.index.installation import Indexer


class Context:
    """Holds nothing about the current target, so no result can depend on the order of targets."""

    def __init__(
        self, settings: Settings, rulebook: Rulebook, root: Root, environment: Environment
    ) -> None:
        self.settings: Final = settings
        self.rulebook: Final = rulebook
        self.root: Final = root
        self.environment: Final = environment  # the caller's; see also `process.environment`
        self.files: Final = Files(root)
        self.loader: Final = Loader(self.files, settings.interpreter)
        self.libraries = Libraries(rulebook.get_table("libraries"))
        self._shared: dict[object, Any] = {}

    @lazy
    def host(self) -> Context:
        """The machine whose scheduler starts the program: this context, except for a container."""
        if self.root.host is None:
            return self
        settings = self.settings._replace(interpreter="")
        return Context(settings, self.rulebook, self.root.host, get_caller_environment(settings))

    @lazy
    def indexer(self) -> Indexer:
        from linkaudit.index.installation import Indexer  # a sound program needs no index

        return Indexer(self.files, self.rulebook)

    def share_analyses(self, base: Context, *factories: Callable[[Context], object]) -> None:
        """Use the instances of `base`, which must cache by `ElfFile` and by nothing else."""
        self.libraries = base.libraries
        self._shared.update({factory: base.get_shared(factory) for factory in factories})

    def get_shared[T](self, factory: Callable[[Context], T]) -> T:
        """The one instance of an analysis that several checks use."""
        if factory not in self._shared:
            self._shared[factory] = factory(self)
        instance: T = self._shared[factory]
        return instance
