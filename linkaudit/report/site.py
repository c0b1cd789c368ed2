"""The facts about a site."""

from typing import Any

from linkaudit.report.text import format_table
from linkaudit.site.probing import Fact
from linkaudit.site.site import NO_SCHEDULER
from linkaudit.site.survey import Survey


def format_site(survey: Survey) -> str:
    lines = [] if survey.schedulers else [NO_SCHEDULER, ""]
    for section in survey.schedulers:
        rows = [*_build_rows(section.facts), *(("problem", text) for text in section.problems)]
        lines += [f"{section.title} {section.version}".strip(), *format_table(rows), ""]
    if survey.machine:
        lines += ["Machine", *format_table(_build_rows(survey.machine))]
    return "\n".join(lines).rstrip() + "\n"


def _build_rows(facts: list[Fact]) -> list[tuple[str, str]]:
    return [(fact.name, f"{fact.value}  ({fact.evidence})") for fact in facts]


def serialize_site(survey: Survey) -> dict[str, Any]:
    schedulers = [
        section._asdict()
        | {"version": section.version or None, "facts": [f._asdict() for f in section.facts]}
        for section in survey.schedulers
    ]
    return {"schema": 1, "schedulers": schedulers, "machine": [f._asdict() for f in survey.machine]}
