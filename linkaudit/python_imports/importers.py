"""Which modules of a distribution mention a module or a library, wherever in their source."""

import ast
import re
from collections.abc import Iterator

from linkaudit.memo import Memo, lazy
from linkaudit.python_imports.environment import Environment
from linkaudit.python_imports.finder import resolve_relative_name
from linkaudit.python_imports.sources import SourceFile, read_source
from linkaudit.python_imports.statements import ignores_load_error
from linkaudit.records import NamedTuple

_EXCLUDED_NAMES = frozenset({"test", "tests", "conftest", "examples", "benchmarks", "setup"})
_IMPORT = r"import[ \t]+(\([^)]*+\)|(?:[^\n\\;]++|\\\n)*+)"
_FROM = r"from[ \t]+(\.*+)[ \t]*+([\w.]*+)[\s\\]*+$"
MAX_FROM_LENGTH = 160


class Mention(NamedTuple):
    """An import statement or a string constant inside a function."""

    function_name: str  # dotted, from the module; of the outermost function
    line_number: int
    is_in_try: bool  # one that ignores the error


def is_test_module(name: str) -> bool:
    return not _EXCLUDED_NAMES.isdisjoint(name.split(".")[1:])


def _get_library_pattern(path: str) -> str:
    """A string that ends in the library's file name or stem, or that is the stem without `lib`."""
    stem = path.rpartition("/")[2].partition(".so")[0]
    short_name = re.escape(stem.removeprefix("lib") or stem)
    # It starts with a literal and looks behind, which is many times faster to search for.
    with_stem = rf"""(?<=["'/]{re.escape(stem)})(?:\.so|\.?[%{{*"'])"""
    return rf"""{short_name}(?:{with_stem}|(?<=["']{short_name})["'])"""


class ImporterIndex:
    def __init__(self, environment: Environment, top_level_names: tuple[str, ...]) -> None:
        self._environment = environment
        finder = environment.finder
        paths = [path for name in top_level_names for path in finder.package_files[name]]
        self._paths = {
            path: name for path in paths if not is_test_module(name := finder.get_module_name(path))
        }
        self._imported_names: Memo[str, set[str]] = Memo(self._list_imported_names)

    @lazy
    def _texts(self) -> dict[str, str]:
        root = self._environment.finder.root
        return {path: read_source(root, path) or "" for path in self._paths if path.endswith(".py")}

    def _get_package(self, path: str) -> str:
        name = self._paths[path]
        return name if path.endswith("/__init__.py") else name.rpartition(".")[0]

    def _list_imported_names(self, path: str) -> set[str]:
        """A superset of the names in the import statements of `path`, without parsing it."""
        names, text, package = set(), self._texts[path], self._get_package(path)
        search_from = re.compile(_FROM).search
        for match in re.finditer(_IMPORT, text):
            clause = search_from(text, max(0, match.start() - MAX_FROM_LENGTH), match.start())
            base = resolve_relative_name(clause[2], len(clause[1]), package) if clause else ""
            names.add(base)
            names.update(f"{base}.{w}" if base else w for w in re.findall(r"[\w.]+", match[1]))
        return names

    def find_candidates(self, key: str, path: str) -> list[str]:
        """The modules that may load `key`: a module's name, or a library that is at `path`."""
        if key.startswith("/"):
            word, pattern = path.rpartition("/")[2].partition(".so")[0], _get_library_pattern(path)
            word = word.removeprefix("lib")
            sources = [p for p, t in self._texts.items() if word in t and re.search(pattern, t)]
            return sorted(self._paths[source] for source in sources)
        leaf = key.rpartition(".")[2]
        names = {
            self._paths[source]
            for source, text in self._texts.items()
            if leaf in text and self._may_import(source, key, leaf)
        }
        if path.endswith(".so"):
            compiled_imports = self._environment.compiled_imports
            for extension, name in self._paths.items():
                spec = self._environment.finder.specs[name] if extension.endswith(".so") else None
                if spec and spec.path == extension:
                    names.update(name for item in compiled_imports[extension] if item.name == key)
        return sorted(names - {key})

    def _may_import(self, path: str, key: str, leaf: str) -> bool:
        text = self._texts[path]
        is_dynamic = "import_module" in text or "__import__" in text
        if is_dynamic and re.search(rf"""["'.]{re.escape(leaf)}["']""", text):
            return True
        prefix = f"{key}."
        return any(name == key or name.startswith(prefix) for name in self._imported_names[path])

    def list_mentions(self, importer: str, key: str, path: str) -> list[Mention]:
        """Where the functions of the module `importer` mention `key`."""
        spec = self._environment.finder.specs[importer]
        if not spec or spec.path not in self._texts:
            return []
        source, package = self._environment.sources[spec.path], self._get_package(spec.path)
        is_library = key.startswith("/")
        word = path.rpartition("/")[2].partition(".so")[0] if is_library else key.rpartition(".")[2]
        word = word.removeprefix("lib") if is_library else word
        mentions = []
        for function_name, function in _list_functions(source, source.statements or [], word):
            pending: list[tuple[ast.AST, bool]] = [(function, False)]
            while pending:
                node, is_in_try = pending.pop()
                if _mentions_key(node, key, path, package, function_name):
                    mentions.append(Mention(function_name, getattr(node, "lineno", 0), is_in_try))
                guarded = getattr(node, "body", ()) if ignores_load_error(node) else ()
                pending += [(c, is_in_try or c in guarded) for c in ast.iter_child_nodes(node)]
        return sorted(mentions, key=lambda mention: mention.line_number)


def _list_functions(
    source: SourceFile, block: list[ast.stmt], word: str
) -> Iterator[tuple[str, ast.AST]]:
    """The outermost functions in `block` whose text contains `word`, with their dotted names."""
    pending: list[tuple[str, ast.AST]] = [("", statement) for statement in block]
    while pending:
        prefix, node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if source.may_contain(node, word) and (function := source.parse_function(node)):
                yield prefix + node.name, function
        elif not isinstance(node, ast.expr):
            prefix += f"{node.name}." if isinstance(node, ast.ClassDef) else ""
            pending += [(prefix, child) for child in ast.iter_child_nodes(node)]


def _mentions_key(node: ast.AST, key: str, path: str, package: str, function_name: str) -> bool:
    names: list[str] = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        base = resolve_relative_name(node.module or "", node.level, package)
        names = [f"{base}.{alias.name}" for alias in node.names]
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        if key.startswith("/"):
            return bool(re.search(_get_library_pattern(path), f'"{node.value}"'))
        return key in (node.value, package + node.value) or (
            function_name == "__getattr__" and key == f"{package}.{node.value}"
        )
    return any(f"{name}.".startswith(f"{key}.") for name in names)
