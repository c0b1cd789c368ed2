"""The audit of a running process, for `linkaudit.check(pid=N)`."""

from linkaudit.engine.run import Audit
from linkaudit.errors import UsageError
from linkaudit.inventory.live_process import ProcessRoot, read_process
from linkaudit.inventory.targets import Unit
from linkaudit.results.redaction import redact_report
from linkaudit.results.report import Report
from linkaudit.settings import Settings

# The process itself decides what these would set.
_CONFLICTING_OPTIONS = ("sysroot", "container", "destdir", "binds", "host", "dlopen")


def audit_process(pid: int, settings: Settings) -> Report:
    for name in _CONFLICTING_OPTIONS:
        if getattr(settings, name, None):
            raise UsageError(f"--pid cannot be combined with --{name.removesuffix('s')}")
    process = read_process(pid)
    variables = process.environment.variables
    audit = Audit(settings._replace(env=variables, jobs=1), ProcessRoot(process))
    facts = {"process": process, "is_direct": True}  # It has been launched already.
    report = audit.run([Unit([process.program], process.environment, facts=facts)])
    paths = [mapping.path for mapping in process.mappings]
    return redact_report(report._replace(upgrade=None), variables, paths)
