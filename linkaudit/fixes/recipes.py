"""The fix for a missing library, as a change to the recipe of a build that is being gated."""

from linkaudit.inventory.builds import EASYBUILD, list_dependencies
from linkaudit.inventory.targets import Unit
from linkaudit.loader.root import Root, is_within
from linkaudit.results.finding import Finding
from linkaudit.results.wording import Variant, render_variants

_RELINK = "relink {needed_by} with {flag}{proved_directory:q}"


def attach_recipe_fix(
    finding: Finding, builder: str, unit: Unit, root: Root, directory: str, module_names: list[str]
) -> Finding:
    """`directory` holds the library, and belongs to each module of `module_names`."""
    template, name = _RELINK, ""
    declared = [item.prefix for item in list_dependencies(unit) if not item.is_build_only]
    prefixes = filter(None, map(root.resolve_directory, [*unit.paths, *declared]))
    real_directory = root.resolve_directory(directory) or directory
    if not any(is_within(real_directory, prefix) for prefix in prefixes):
        if builder == EASYBUILD and module_names:
            name = module_names[0]
            template = f"list {{dependency}} in the easyconfig's dependencies, and {_RELINK}"
        elif builder != EASYBUILD and (
            owner := unit.get_fact("store").find_owner(f"{real_directory}/")
        ):
            name = owner.name
            template = f'give the recipe depends_on("{{dependency}}", type="link"), and {_RELINK}'

    def replace_fix(variant: Variant) -> Variant:
        if "{flag}DIR" not in variant.fix:
            return variant
        fields = dict(variant.fields) | {"proved_directory": directory, "dependency": name}
        return variant._replace(fix=template, fields=tuple(fields.items()))

    variants = frozenset(map(replace_fix, finding.variants))
    return finding._replace(fix=render_variants(variants)[1], variants=variants)
