import json
import os
import shutil
from urllib.parse import unquote_to_bytes
from xml.etree import ElementTree

import jsonschema

from tests.support.build import run_command
from tests.support.components import require_package_file, require_tool


def forbid_extra_keys(schema):
    """The schema, refusing any key that it does not describe."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "required" in schema else {}
    return {key: forbid_extra_keys(value) for key, value in schema.items()} | extra


def test_real_output_fits_the_schema_which_describes_every_key(tree):
    schema = json.loads(tree.run_cli("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    tree.write_file(".linkaudit-ignore", "bin/risky *\nbin/sound *")
    os.mkfifo(tree.dir / "bin/pipe")
    tree.run_cli("bin/sound", "bin/short", "-o", "old.json")
    tree.run_cli("bin", "-o", "new.json")
    lmod = require_package_file("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    tree.write_file("mods/app/1.lua", f'prepend_path("PATH", "{tree.dir}/bin")')
    tree.write_file("job.log", run_command(tree.dir / "bin/lost").stderr)
    commands = {
        "audit": [
            "bin absent",
            "bin --shard 1/2",
            f"modules --modulepath mods --module-command {lmod} --assume slurm=25.05",
            "report new.json --since old.json",
            "report --compare new.json old.json",
        ],
        "deps": ["deps bin/lost"],
        "bindings": ["bindings bin/short"],
        "rules": ["rules", "explain missing-library"],
        "explain": ["explain job.log"],
        "site": ["site", "site --assume slurm=25.05"],
    }
    for name, lines in commands.items():
        part = forbid_extra_keys({"$defs": schema["$defs"], "$ref": f"#/$defs/{name}"})
        for line in lines:
            jsonschema.Draft202012Validator(part).validate(tree.run_json(*line.split()))
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid(tree.run_json("bin"))
    explained = tree.run_json("explain", "job.log", "--target", "bin/lost")
    for name in ("explain", "audit"):
        jsonschema.validate(explained, {"$defs": schema["$defs"], "$ref": f"#/$defs/{name}"})
    assert not validator.is_valid(tree.run_json("bin") | {"findings": [{"rule": "x"}]})


def run_sarif(tree, *arguments):
    document = json.loads(tree.run_cli(*arguments, "-f", "sarif").stdout)
    assert document["version"] == "2.1.0"
    return document["runs"][0]


def get_result_path(result):
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    return os.fsdecode(unquote_to_bytes(uri))


def test_sarif_has_a_result_for_each_target(tree):
    app = tree.compile_hostile_program()
    tree.run_cli(".", "-o", "old.json")
    before = {get_result_path(r): r["partialFingerprints"] for r in run_sarif(tree, ".")["results"]}
    shutil.copy(tree.dir / "bin/lost", tree.dir / "bin/again")
    log = run_sarif(tree, ".", "absent", "-o", "new.json")
    assert {get_result_path(r): (r["ruleId"], r["level"]) for r in log["results"]} == {
        "bin/again": ("missing-library", "error"),
        "bin/lost": ("missing-library", "error"),
        "bin/short": ("missing-symbol", "error"),
        f"odd/{app.name}": ("missing-symbol", "error"),
        "bin/risky": ("search-path-relative", "warning"),
    }
    for result in log["results"]:
        rule = log["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert (rule["id"], bool(rule["help"]["text"])) == (result["ruleId"], True)
        assert "fix" in result["message"]["text"]
        assert (result["partialFingerprints"] == before.get(get_result_path(result))) == (
            get_result_path(result) in before
        )
    (invocation,) = log["invocations"]
    assert not invocation["executionSuccessful"]
    assert get_result_path(invocation["toolExecutionNotifications"][0]) == "absent"
    results = run_sarif(tree, "report", "new.json", "--since", "old.json")["results"]
    assert [get_result_path(r) for r in results if r["baselineState"] == "new"] == ["bin/again"]


def test_junit_fails_what_the_exit_status_fails(tree):
    def get_outcomes(*arguments):
        root = ElementTree.fromstring(tree.run_cli(*arguments, "-f", "junit").stdout)
        cases = {c.get("name").split("/")[-1]: [e.tag for e in c] for c in root.iter("testcase")}
        return cases, [int(root.get(key)) for key in ("tests", "failures", "errors", "skipped")]

    os.mkfifo(tree.dir / "bin/pipe")
    expected = {"lost": ["failure"], "short": ["failure"], "risky": ["system-out"], "sound": []}
    expected |= {"pipe": ["skipped"], "absent": ["error"]}
    assert get_outcomes("bin", "absent") == (expected, [6, 2, 1, 1])
    assert get_outcomes("bin/risky", "--strict") == ({"risky": ["failure"]}, [1, 1, 0, 0])
    root = ElementTree.fromstring(
        tree.run_cli(tree.compile_hostile_program(), "-f", "junit").stdout
    )
    assert "<script>alert(1)</script>\\x1b[31m&" in root.find(".//failure").text


def test_graphviz_renders_the_dependencies(tree):
    def render_labels(path):
        result = run_command(
            require_tool("dot"), "-Tsvg", stdin=tree.run_cli("deps", path, "-f", "dot").stdout
        )
        assert (result.returncode, result.stderr) == (0, "")
        svg = ElementTree.fromstring(result.stdout)
        return [text.text for text in svg.iterfind(".//{*}text")]

    assert {"lost", "libgone.so", "not found", "libc.so.6", "ld.so.cache"} <= set(
        render_labels("bin/lost")
    )
    assert "<b>a b\\n\\x1b[2J*#=\"'\\\\xff" in render_labels(tree.compile_hostile_program())
