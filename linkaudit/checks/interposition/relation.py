"""How two files that define the same names are related. Each relation has its own rule."""

from collections import Counter
from itertools import filterfalse, islice

from linkaudit.checks._alternatives import get_soname_stem, has_same_contents, strip_release
from linkaudit.checks.interposition.names import get_prefix, is_instantiated
from linkaudit.loader.files import Object
from linkaudit.memo import Memo
from linkaudit.records import NamedTuple
from linkaudit.scenarios.context import Context

NAMES, VERSIONS, EMBEDDED = "names", "versions", "embedded"

_MIN_NAMES_IN_A_COPY = 8
_SAMPLE_SIZE = 200


class Relation(NamedTuple):
    kind: str
    library: str = ""  # what is embedded


class Relations:
    """Use through `context.shared(Relations)`."""

    def __init__(self, context: Context) -> None:
        self._kinds = context.libraries.kinds
        self._embeddable: dict[str, list[str]] = context.rulebook.get_table("embeddable_libraries")
        self._coexisting = frozenset(context.rulebook.get_table("coexisting_versions"))
        # By interposer, shadowed file and the names that both define.
        self.by_pair: Memo[tuple[Object, Object, frozenset[str]], Relation] = Memo(
            lambda key: self._classify_pair(*key)
        )

    def _classify_pair(
        self, interposer: Object, shadowed: Object, shared: frozenset[str]
    ) -> Relation:
        name = strip_release(get_soname_stem(interposer))
        if (
            interposer.file.soname
            and shadowed.file.soname
            and name == strip_release(get_soname_stem(shadowed))
        ):
            is_one_build = interposer.label == shadowed.label and has_same_contents(
                interposer, shadowed
            )
            is_compatible = is_one_build or name in self._coexisting
            return Relation(EMBEDDED, name) if is_compatible else Relation(VERSIONS)
        if "glibc" in self._kinds[shadowed.file] or "glibc" in self._kinds[interposer.file]:
            return Relation(NAMES)
        matched_libraries = [
            key for key, markers in self._embeddable.items() if shared.issuperset(markers)
        ]
        libraries = sorted(
            (item for item in (interposer, shadowed) if not item.file.is_program),
            key=lambda item: (item.file.symbols.strong_count, item.real_path),
        ) or [shadowed]
        min_count = max(_MIN_NAMES_IN_A_COPY, libraries[0].file.symbols.strong_count // 2)
        non_template_names = filterfalse(is_instantiated, shared)
        is_copy = len(shared) >= min_count and next(
            islice(non_template_names, min_count - 1, None), None
        )
        if not (matched_libraries or is_copy):
            return Relation(NAMES)
        return Relation(EMBEDDED, self._select_library_name(libraries, shared, matched_libraries))

    def _select_library_name(
        self, libraries: list[Object], shared: frozenset[str], matched_libraries: list[str]
    ) -> str:
        """A name that describes most of `shared`. `known` are libraries whose markers it holds."""
        sample = sorted(shared)[:: len(shared) // _SAMPLE_SIZE + 1]
        counts = Counter(map(get_prefix, sample)).most_common(2)
        prefix, count = counts[0]
        is_dominant = 3 * count >= len(sample) >= _MIN_NAMES_IN_A_COPY
        is_cxx = 2 * sum(name.startswith("_Z") for name in sample) > len(sample)
        for name in matched_libraries:
            spellings = "".join([name, *self._embeddable[name]]).lower()
            is_own_prefix = prefix.lower().removeprefix("lib") in spellings
            if is_own_prefix or not (is_dominant or is_cxx):
                return name
        names = list(map(_get_library_name, libraries))
        for name in names:
            if len(prefix) > 2 and prefix.lower() in name.lower():
                return name
        if is_dominant or matched_libraries:
            return f"the code of {prefix}{'::' if is_cxx else ''}*"
        return next((name for name in names if name.startswith("lib")), names[0])


def _get_library_name(library: Object) -> str:
    """`libzstd` for libzstd-9a32f660.so.1, as auditwheel names it."""
    name, _, suffix = get_soname_stem(library).rpartition("-")
    return (
        name
        if len(suffix) == 8 and not suffix.strip("0123456789abcdef")
        else get_soname_stem(library)
    )
