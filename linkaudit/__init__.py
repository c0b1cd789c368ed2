"""Find link-level faults in ELF programs and their libraries, without running them."""

from linkaudit.audit import bindings, check, dependencies
from linkaudit.audit_units import check_modules, check_spack
from linkaudit.errors import LinkauditError
from linkaudit.query import dependents
from linkaudit.results.finding import Finding
from linkaudit.results.report import Report

__version__ = "0.2.0"
__all__ = [
    "Finding",
    "LinkauditError",
    "Report",
    "bindings",
    "check",
    "check_modules",
    "check_spack",
    "dependencies",
    "dependents",
]
