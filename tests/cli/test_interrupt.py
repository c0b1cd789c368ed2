import sys

import pytest

from tests.support.build import run_command
from tests.support.components import REPOSITORY


@pytest.mark.parametrize(
    ("module", "option"),
    [("linkaudit.audit", "-fjson"), ("typer", "--help"), ("linkaudit.report.document", "-fjson")],
)
def test_sigint_during_an_import_prints_no_traceback(tmp_path, module, option):
    script = f"""
import runpy, signal, sys

def interrupt_import(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt_import)
runpy.run_path({str(REPOSITORY / "tools/launcher/start.py")!r})
"""
    result = run_command(sys.executable, "-c", script, "rules", option, cwd=tmp_path)
    assert (result.returncode, result.stderr.strip()) == (130, "linkaudit: interrupted")
