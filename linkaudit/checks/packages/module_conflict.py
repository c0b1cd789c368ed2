"""Two modules that break each other. `engine.conflicts` creates the facts, from all the modules."""

from linkaudit.checks.base import BaseCheck


class Check(BaseCheck):
    """It is in no category, so the engine runs it on no single target."""
