"""A rule: what to check, its severity, and its message templates."""

from collections.abc import Iterable
from typing import Any, NoReturn

from linkaudit.errors import format_unknown_name
from linkaudit.loader.files import Object
from linkaudit.records import NamedTuple
from linkaudit.results.fact import Fact
from linkaudit.results.finding import ERROR, WARNING, Finding
from linkaudit.results.wording import Variant, render_template
from linkaudit.rulebook.documents import Node

SCHEMA = 1
PROFILES = ("min", "post-build", "standard", "full")  # each includes those before it

_WORDING_KEYS = ("severity", "message", "fix", "run_time")


class Wording(NamedTuple):
    """Templates. `{name}` is a field that the check supplies; `{name:q}` quotes it for a shell."""

    severity: str
    message: str
    fix: str
    run_time: str


class Rule:
    def __init__(self, node: Node) -> None:
        """`node` must satisfy `rule_schema.RuleFile`."""
        self.node = node  # for error messages about the file
        values = {key: value for key, value in node.value.items() if value is not None}
        self.id: str = values["id"]
        self.profile: str = values.get("profile", "standard")
        self.tags: tuple[str, ...] = tuple(values.get("tags", ()))
        self.summary: str = values["summary"]
        self.explanation: str = values.get("explanation", "")
        self.symptoms: tuple[str, ...] = tuple(values.get("symptoms", ()))  # run-time messages
        self.check: str = values["check"]
        # It runs only where one of these libraries is loaded.
        self.when: frozenset[str] = frozenset(values.get("when", ()))
        # The rules that report its symptoms.
        self.supersedes: tuple[str, ...] = tuple(values.get("supersedes", ()))
        self.data: dict[str, Any] = values.get("data", {})
        self.severity: str = values["severity"]
        escaped_summary = self.summary.replace("{", "{{").replace("}", "}}")
        default = _override_wording(Wording(self.severity, escaped_summary, "", ""), values)
        self.cases = {"": default}
        for name, case in values.get("cases", {}).items():
            self.cases[name] = _override_wording(default, case or {})
        self.demoted = False  # by --warn-list

    def create_fact(
        self,
        case: str = "",
        /,
        *,
        cause: Iterable[str],
        objects: Iterable[Object | str] = (),
        symbols: Iterable[str] = (),
        details: Iterable[tuple[str, str]] = (),
        subjects: Iterable[str] | None = None,
        explains: Iterable[str] = (),
        **fields: object,
    ) -> Fact:
        """Record an observation. `fields` fill the templates of `case`.

        `cause` identifies the fault, not the affected target: facts that share it are merged.
        The first of `objects` is the one whose load chain is shown.

        A fact of a superseded rule is dropped when this one `explains` all its symbols, or all
        its `subjects`, which are by default the parts of its cause.
        """
        cause = tuple(cause)
        severity = self.cases[case].severity
        paths = (item if isinstance(item, str) else item.real_path for item in objects)
        return Fact(
            self.id,
            case,
            WARNING if self.demoted and severity == ERROR else severity,
            " ".join((case, *cause)).strip(),
            tuple(dict.fromkeys(paths)),
            tuple(symbols),
            tuple([(name, str(value)) for name, value in fields.items()]),
            tuple(details),
            frozenset(cause if subjects is None else subjects),
            frozenset(explains),
        )

    def create_finding(self, fact: Fact) -> Finding:
        """Render one of this rule's facts."""
        _, message, fix, run_time = self.cases[fact.case]
        variant = Variant(message, fact.fix_template or fix, run_time, fact.fields)
        fields = dict(fact.fields)
        try:
            message, fix, run_time = (render_template(template, fields) for template in variant[:3])
        except KeyError as error:
            self._reject_unknown_field(fact.case, error.args[0], fields)
        return Finding(
            self.id,
            fact.severity,
            message,
            fix,
            fact.cause,
            fact.details,
            run_time,
            fact.objects,
            fact.symbols,
            fact.chain,
            subjects=fact.subjects,
            variants=frozenset([variant]),
        )

    def _reject_unknown_field(self, case: str, field: str, field_names: Iterable[str]) -> NoReturn:
        for node in (self.node.get_child("cases").get_child(case), self.node):
            for key in _WORDING_KEYS:
                if f"{{{field}" in node.get_value(key, str, ""):
                    node.raise_error(format_unknown_name("field", field, field_names), key)
        self.node.raise_error(format_unknown_name("field", field, field_names))


def _override_wording(default: Wording, values: dict[str, Any]) -> Wording:
    return default._replace(**{k: values[k] for k in _WORDING_KEYS if values.get(k) is not None})
