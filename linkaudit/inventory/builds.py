"""An installation's declared dependencies, and whether a package manager is gating it."""

from linkaudit.inventory.targets import BUILD_VARIABLE, RUNTIME_VARIABLE, Unit
from linkaudit.records import NamedTuple
from linkaudit.settings import Settings

EASYBUILD, SPACK = "easybuild", "spack"


class Dependency(NamedTuple):
    label: str
    prefix: str
    is_direct: bool = False  # False if that is unknown
    is_build_only: bool = False


def get_builder(unit: Unit, settings: Settings) -> str:
    """The package manager that is waiting for this audit to accept `unit`, if there is one."""
    if unit.kind == "package":
        return SPACK if settings.build_dirs else ""
    return EASYBUILD if RUNTIME_VARIABLE in unit.environment.variables else ""


def list_dependencies(unit: Unit) -> list[Dependency]:
    """Direct run-time dependencies come first. For a module, the list includes the module."""
    if unit.kind == "package":
        return _list_spack_dependencies(unit)
    variables = unit.environment.variables
    # Modules that the user combined are not dependencies of each other.
    if RUNTIME_VARIABLE not in variables and unit.get_fact("requires") is None:
        return []
    loaded = [value for name, value in sorted(variables.items()) if name.startswith("EBROOT")]
    direct, build_only = (
        variables.get(name, "").split(":") for name in (RUNTIME_VARIABLE, BUILD_VARIABLE)
    )
    return [
        Dependency(
            format_easybuild_label(prefix),
            prefix,
            is_direct=prefix in direct or prefix not in loaded,
            is_build_only=prefix not in loaded,
        )
        for prefix in dict.fromkeys([*direct, *loaded, *build_only])
        if prefix.startswith("/")
    ]


def format_easybuild_label(prefix: str) -> str:
    """EasyBuild's prefixes end in NAME/VERSION."""
    return "/".join(prefix.split("/")[-2:])


def _list_spack_dependencies(unit: Unit) -> list[Dependency]:
    store, package = unit.get_fact("store"), unit.get_fact("package")
    return [
        Dependency(other.label, other.prefix, other.hash in package.runtime_dependencies)
        for other in store.closures[package.hash][1:]
        if other.prefix
    ]
