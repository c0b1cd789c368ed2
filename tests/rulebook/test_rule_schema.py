import pytest

from linkaudit.rulebook.rule_schema import validate_rule_file
from linkaudit.rulebook.rulebook import Rulebook

RULES = Rulebook().rules


@pytest.mark.parametrize("rule_id", RULES)
def test_a_built_in_rule_satisfies_the_schema(rule_id):
    assert validate_rule_file(RULES[rule_id].node).id == rule_id


@pytest.mark.parametrize("cause", ["", "it is absent", "{why: it is absent}"])
def test_a_cause_of_a_message_may_take_any_form(build, cause):
    text = f"messages:\n  ours:\n    match: [our message]\n    causes:\n      static-tls: {cause}"
    build.write_file("data/messages.yml", text)
    assert "static-tls" in Rulebook([str(build.dir)]).get_table("messages")["ours"]["causes"]
