"""A file's diagnosis does not depend on naming, order, worker count or shard."""

import json
import random

import pytest

from linkaudit.engine import run as engine
from linkaudit.report.document import deserialize_report, serialize_report
from linkaudit.results.merge import merge_reports
from tests.support.build import audit_paths
from tests.support.plugins import PLUGIN_HOST_SOURCE, compile_extension

DIRECTORIES = ("lib", "lib", "lib/app", "lib/plugins", "site-packages/pkg")


def build_installation(build, generator):
    """Libraries, programs, plugins and extensions, with random link faults. Returns their paths."""
    libraries, paths = [], []

    def choose_dependencies():
        selected = generator.sample(libraries, min(len(libraries), generator.randint(0, 2)))
        calls = "+".join([*(f"{path.stem}_f()" for path in selected), "0"])
        linked = [path for path in selected if generator.random() < 0.8]
        tag = generator.choice(["-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"])
        flags = [*linked, tag, "-Wl,--unresolved-symbols=ignore-all"]
        return calls, flags + ["-Wl,-rpath,relative"] * (generator.random() < 0.1)

    for index in range(8):
        calls, flags = choose_dependencies()
        calls += generator.choice(["", "", "+service()", "+shared()"])
        source = f"int lib{index}_f(void) {{ return {calls}; }}"
        source += f"int shared(void) {{ return {index}; }}" * (generator.random() < 0.3)
        name = f"{generator.choice(DIRECTORIES)}/lib{index}.so"
        libraries.append(
            build.compile_library(name, source, *flags, rpath=generator.random() < 0.6)
        )
    for index in range(3):
        calls, flags = choose_dependencies()
        source = PLUGIN_HOST_SOURCE + f"int service(void) {{ return {calls}; }}"
        paths.append(build.compile_program(f"bin/app{index}", source, *flags, "-rdynamic"))
    for index in range(2):
        calls, flags = choose_dependencies()
        paths.append(compile_extension(build, f"pkg/ext{index}", calls, *flags, rpath=index == 0))
    build.write_file("site-packages/pkg/__init__.py", "from . import ext0, ext1\n")
    libraries.pop(generator.randrange(len(libraries))).unlink()
    return [*paths, *libraries]


def get_diagnosis(report, path):
    statuses = {target.path: status for target, status in report.get_statuses().items()}
    keys = sorted(finding.key for finding in report.findings if str(path) in finding.targets)
    reasons = sorted((row.rule, row.reason) for row in report.skipped if str(path) in row.targets)
    return statuses[str(path)], keys, reasons


def reload_report(report):
    return deserialize_report(json.loads(json.dumps(serialize_report(report))))


@pytest.mark.parametrize("seed", range(6))
def test_named_walked_shuffled_and_sharded_audits_agree(build, monkeypatch, seed):
    generator = random.Random(seed)
    paths = build_installation(build, generator)
    options = {"exclude": ["python3"], "jobs": 1}
    walked = audit_paths(build.dir, **options)
    expected = serialize_report(walked)
    assert walked.findings

    for path in paths:
        assert get_diagnosis(audit_paths(path, **options), path) == get_diagnosis(walked, path)
    assert serialize_report(audit_paths(*paths, **options))["findings"] == expected["findings"]

    shards = [reload_report(audit_paths(build.dir, shard=(n, 3), **options)) for n in (2, 3, 1)]
    assert (
        serialize_report(merge_reports([(str(n), shard) for n, shard in enumerate(shards)]))
        == expected
    )

    def shuffle_into_batches(items):
        return [[item] for item in generator.sample(items, len(items))]

    monkeypatch.setattr(engine, "create_batches", shuffle_into_batches)
    monkeypatch.setattr(engine, "_MIN_FILES_PER_WORKER", 1)
    for jobs in (1, 3):
        assert serialize_report(audit_paths(build.dir, **options | {"jobs": jobs})) == expected
