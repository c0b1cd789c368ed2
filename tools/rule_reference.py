"""Print docs/rules.md, which is generated from rules/."""

from linkaudit.report.rules import format_rule_page
from linkaudit.rulebook.rulebook import Rulebook

rules = [rule for _, rule in sorted(Rulebook().rules.items())]
print("# Rules\n")
print("`make docs` writes this page from `rules/`. `linkaudit explain RULE` prints one section.")
print("A rule's default severity is shown; the evidence in a finding can raise or lower it.\n")
print("| Rule | Severity | Profile | Finds |\n|---|---|---|---|")
for rule in rules:
    print(f"| [{rule.id}](#{rule.id}) | {rule.severity} | {rule.profile} | {rule.summary} |")
for rule in rules:
    print(f"\n{format_rule_page(rule, '##')}", end="")
