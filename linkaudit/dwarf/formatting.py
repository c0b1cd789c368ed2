"""Types and signatures as text, and the parts of them that both formatting and comparison need."""

from linkaudit.dwarf.entries import Entry
from linkaudit.elf.demangle import demangle_name
from linkaudit.records import NamedTuple

POINTERS = {"pointer_type": "*", "reference_type": "&", "rvalue_reference_type": "&&"}
_QUALIFIERS = {"const_type": "const", "volatile_type": "volatile", "atomic_type": "_Atomic"}
_KEYWORDS = {
    "structure_type": "struct",
    "class_type": "class",
    "union_type": "union",
    "enumeration_type": "enum",
}


class Parameters(NamedTuple):
    listed: list[Entry]
    open_ended: bool  # variadic, or declared without a prototype


def get_parameters(function: Entry) -> Parameters:
    """Those that the author wrote, and `this`."""
    # Optimisation drops and reorders the parameters of a concrete instance.
    for _ in range(2):
        function = function.follow_reference("abstract_origin") or function
    children: list[Entry] = []
    for child in function.iter_children():
        children += child.iter_children() if child.tag == "GNU_formal_parameter_pack" else [child]
    formal = [child for child in children if child.tag == "formal_parameter"]
    listed = [
        p
        for n, p in enumerate(formal)
        if not p.get_attribute("artificial") or _is_this_pointer(n, p)
    ]
    if any(child.tag == "unspecified_parameters" for child in children):
        return Parameters(listed, open_ended=True)
    # Compilers declare built-in and external procedures by name alone.
    bare = not (formal or function.get_attribute("prototyped"))
    unknown = function.get_own_attribute("declaration") and (
        function.language != "other" or not function.type
    )
    return Parameters(listed, bool(bare and unknown))


def is_prototype(declaration: Entry) -> bool:
    """Whether a declaration gives more than a name."""
    return declaration.tag != "subprogram" or get_parameters(declaration) != ([], True)


def _is_this_pointer(number: int, parameter: Entry) -> bool:
    return number == 0 and parameter.name in ("this", "")


def get_array_lengths(array: Entry) -> list[int | None]:
    """The length of each dimension, where it is fixed."""
    lengths = []
    for dimension in array.iter_children():
        if dimension.tag != "subrange_type":
            continue
        first, last = dimension.get_constant("lower_bound"), dimension.get_constant("upper_bound")
        if first is None:
            first = int(array.language == "fortran")
        lengths.append(dimension.get_constant("count") if last is None else last - first + 1)
    return lengths


def format_type(kind: Entry | None, inner: str = "") -> str:
    """A type as C writes it, around a declarator."""
    if kind is None:
        return f"void {inner}".rstrip()
    if kind.tag in POINTERS:
        target, inner = kind.type, POINTERS[kind.tag] + inner
        binds_tighter = target and target.tag in ("array_type", "subroutine_type")
        return format_type(target, f"({inner})" if binds_tighter else inner)
    if kind.tag in _QUALIFIERS:
        target, word = kind.type, _QUALIFIERS[kind.tag]
        if target and target.tag in POINTERS:
            return format_type(target, f"{word} {inner}".rstrip())
        return f"{word} {format_type(target, inner).removeprefix(word + ' ')}"
    if kind.tag == "restrict_type":
        return format_type(kind.type, inner)
    if kind.tag == "array_type":
        return format_type(
            kind.type, inner + "".join(f"[{n or ''}]" for n in get_array_lengths(kind))
        )
    if kind.tag == "subroutine_type":
        return format_type(kind.type, f"{inner}({_format_parameter_list(kind)})")
    name = kind.name or ("{...}" if kind.tag in _KEYWORDS else kind.tag.removesuffix("_type"))
    return " ".join(filter(None, (_KEYWORDS.get(kind.tag), name, inner)))


def _format_parameter_list(function: Entry) -> str:
    listed, open_ended = get_parameters(function)
    parts = [format_type(p.type, p.name) for p in listed] + ["..."] * open_ended
    return ", ".join(parts) or "void"


def format_signature(entry: Entry, symbol: str) -> str:
    """The declaration of a function or variable, under the name of its symbol."""
    name = demangle_name(symbol)
    if not entry.has_types:
        return name
    if entry.tag != "subprogram" or name != symbol:  # a C++ name holds its parameters
        return format_type(entry.type, name) if entry.type else name
    declarator = f"{name}({_format_parameter_list(entry)})"
    if entry.language == "fortran" and not entry.type:
        return f"subroutine {declarator}"
    return format_type(entry.type, declarator)
