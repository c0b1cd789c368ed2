"""How a scenario changes the weight of its facts."""

from collections.abc import Mapping

from linkaudit.results.fact import Fact
from linkaudit.results.finding import ERROR, INFO, WARNING
from linkaudit.rulebook.rule import Rule

# The tag of the rules whose errors mean that the target does not load.
LOADER_TAG = "loader"


def depends_on_process(fact: Fact) -> bool:
    """Whether it is an error or warning about several files, which another process may lack."""
    return fact.severity != INFO and len(fact.objects) > 1


def drop_superseded(facts: list[Fact], rules: Mapping[str, Rule]) -> list[Fact]:
    """Without the facts that only describe a symptom of another."""
    for explanation in [fact for fact in facts if fact.explains]:
        superseded = rules[explanation.rule].supersedes
        facts = [
            fact
            for fact in facts
            if fact.rule not in superseded or not _is_explained_by(fact, explanation)
        ]
    return facts


def _is_explained_by(symptom: Fact, explanation: Fact) -> bool:
    return any(
        names and explanation.explains.issuperset(names)
        for names in (symptom.subjects, symptom.symbols)
    )


def demote_optional(facts: list[Fact], rules: Mapping[str, Rule], reason: str) -> list[Fact]:
    """An optional part that cannot load is a warning. `reason` says why it is optional."""
    return [
        fact._replace(severity=WARNING, details=(*fact.details, ("optional", reason)))
        if fact.severity == ERROR and LOADER_TAG in rules[fact.rule].tags
        else fact
        for fact in facts
    ]
