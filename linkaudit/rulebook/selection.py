"""Which rules run, chosen as in ansible-lint."""

from collections.abc import Iterable

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.rulebook.rule import PROFILES, Rule
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings


def select_rules(rulebook: Rulebook, settings: Settings) -> list[Rule]:
    """The profile's rules, narrowed by tags, plus the enabled, less the skipped."""
    if settings.profile not in PROFILES:
        raise UsageError(format_unknown_name("profile", settings.profile, PROFILES))
    profiles = PROFILES[: PROFILES.index(settings.profile) + 1]
    selected_ids = {rule.id for rule in rulebook.rules.values() if rule.profile in profiles}
    if settings.tags:  # a rule named by its id runs whatever its profile
        selected_ids = resolve_rule_ids(rulebook, settings.tags) & (
            selected_ids | set(settings.tags)
        )
    # A rule that is requested by its id runs although one of its tags is skipped.
    by_id = {*settings.tags, *settings.enable_list}.difference(settings.skip_list)
    skipped = resolve_rule_ids(rulebook, settings.skip_list) - by_id
    selected_ids = (selected_ids | resolve_rule_ids(rulebook, settings.enable_list)) - skipped
    if not selected_ids:
        raise UsageError("the profile, tags and skip list leave no rule to run")
    for rule_id in resolve_rule_ids(rulebook, settings.warn_list):
        rulebook.rules[rule_id].demoted = True
    return [rulebook.rules[rule_id] for rule_id in sorted(selected_ids)]


def resolve_rule_ids(rulebook: Rulebook, names: Iterable[str]) -> set[str]:
    """The ids of the rules that `names` (ids and tags) select."""
    ids: set[str] = set()
    for selector in names:
        matching = [
            rule.id
            for rule in rulebook.rules.values()
            if selector == rule.id or selector in rule.tags
        ]
        if not matching:
            known_names = {
                name for rule in rulebook.rules.values() for name in (rule.id, *rule.tags)
            }
            raise UsageError(format_unknown_name("rule or tag", selector, known_names))
        ids.update(matching)
    return ids
