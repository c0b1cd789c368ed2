"""`fix_commands` in saved, merged and rendered reports."""

import json

import pytest

from linkaudit.report import document, text
from linkaudit.results.finding import Finding, TargetId
from linkaudit.results.merge import merge_reports
from linkaudit.results.report import Report

COMMANDS = ("module load zlib/1.3", "export A='x  y'")


def create_report(path, commands):
    target = TargetId(path)
    finding = Finding("missing-library", "error", "message", "fix", "libz.so.1")
    finding = finding._replace(affected=(target,), fix_commands=commands)
    return Report([finding], [], [], {target: True})


@pytest.mark.parametrize(
    ("other", "expected"), [(COMMANDS, COMMANDS), (COMMANDS[:1], ()), ((), ())]
)
def test_merge_keeps_only_commands_that_every_report_has(other, expected):
    saved = [
        document.render_report(create_report(*row)) for row in [("/a", COMMANDS), ("/b", other)]
    ]
    sources = [("file", document.deserialize_report(json.loads(item))) for item in saved]
    for ordered in (sources, sources[::-1]):
        (entry,) = document.serialize_report(merge_reports(ordered))["findings"]
        assert entry.get("fix_commands") == (list(expected) or None)


def test_text_has_one_command_a_line():
    lines = text.render_report(create_report("/a", COMMANDS)).splitlines()
    assert [line[23:] for line in lines[2:4]] == list(COMMANDS)
