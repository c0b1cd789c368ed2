"""The audit behind `explain --script`: a job's programs, and what they leave out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from linkaudit.audit_scripts import JobScript
from linkaudit.explain.job_audit import JobAudit
from linkaudit.explain.messages import Message
from linkaudit.explain.scan import Occurrence
from linkaudit.memo import Memo, lazy
from linkaudit.results.report import Report
from linkaudit.rulebook.rulebook import Rulebook
from linkaudit.settings import Settings


class ScriptAudit:
    def __init__(
        self, script: str, rule_ids: Sequence[str], rulebook: Rulebook, options: Mapping[str, Any]
    ) -> None:
        self.script, self._rule_ids, self._rulebook = script, rule_ids, rulebook
        self._options, self._settings = options, Settings.parse_options(options)
        self._job = JobScript(script, None, (), "", self._settings)
        # By the facts that a message implies about the site.
        self.reports: Memo[tuple[str, ...], Report] = Memo(self._run_audit)

    def _run_audit(self, implied_facts: tuple[str, ...]) -> Report:
        settings = self._settings._replace(
            enable_list=[*self._settings.enable_list, *self._rule_ids],
            assume=[*implied_facts, *self._settings.assume],
        )
        return self._job.audit_lines(settings)

    @lazy
    def _program_audits(self) -> list[JobAudit]:
        programs = {program.path: program for program in self._job.programs}
        return [
            JobAudit(
                path, (), (), self._rulebook, {**self._options, "env": p.environment.variables}
            )
            for path, p in programs.items()
            if not p.container
        ]

    def list_coverage_gaps(self, message: Message, occurrences: list[Occurrence]) -> Iterator[str]:
        """Why `message` may concern something that the script's programs do not load."""
        if not self._job.programs:
            yield "the script starts no program that could be audited"
        if any(program.container for program in self._job.programs):
            yield "the message may come from a container"
        for path in (path for occurrence in occurrences for path in occurrence.files):
            if not any(audit.is_loaded(path) for audit in self._program_audits):
                yield f"the log names {path}, which no program of the script loads at start-up"
        gaps = [next(a.list_coverage_gaps(message, occurrences), "") for a in self._program_audits]
        # A message that names its subject is covered by the one program that needs it.
        is_located = message.subject and any(occurrence.subjects for occurrence in occurrences)
        if all(gaps) or not is_located:
            yield from (gap.partition("; ")[0] for gap in gaps if gap)
