"""Recognising messages, however the log is laid out and however large it is."""

import io
import os
import random
import subprocess
import sys
import textwrap

import pytest

from linkaudit.errors import UsageError
from linkaudit.explain import scan
from linkaudit.explain.diagnosis import diagnose_log
from linkaudit.explain.messages import ERRNO_TEXTS, load_messages
from linkaudit.rulebook.rulebook import Rulebook

REGEX = "dakota: fatal: keyvalue regex compilation failed"
# As the programs print them, each with the first cause to offer.
MESSAGES = {
    "libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by ./a)": "missing-version",
    "ssh: symbol lookup error: ssh: undefined symbol: EVP_KDF, version OPENSSL_1": "missing-symbol",
    "libtinfo.so.6: no version information available (required by bash)": "missing-version",
    "libfftw3.so.3: cannot open shared object file: No such file or directory": "missing-library",
    "Hello from rank 0 of 1": "mpi-launch",
    "but OMPI was not built with SLURM's PMI support and therefore cannot": "mpi-launch",
    "No PMIx server was reachable, but a PMI1/2 was detected.": "mpi-launch",
    "srun: error: mpi/pmix_v4: init: (null) can not load PMIx library": "mpi-launch",
    "Fatal error in PMPI_Comm_rank: Invalid communicator, error stack:": "mpi-mixed",
    "Attempting to use an MPI routine before initializing MPICH": "mpi-mixed",
    "Attempting to use an MPI routine (internal_Barrier) before initializing": "mpi-mixed",
    "libfoo.so: undefined symbol: ompi_mpi_comm_world": "mpi-mixed",
    " ** On entry to DGEMM  parameter number  5 had an illegal value": "blas-integer-width",
    "OMP: Error #15: Initializing libiomp5.so, but found libomp.so": "openmp-duplicated",
    "Warning! ***HDF5 library version mismatched error***": "library-duplicated",
    "auth_munge.so: undefined symbol: slurm_conf": "slurm-plugins-hidden",
    "Intel MKL FATAL ERROR: Cannot load libmkl_avx2.so or libmkl_def.so.": "mkl-layers-hidden",
    "error: Parsing error at unrecognized key: SharingFactor": "slurm-conf-unknown-key",
    "error: Incompatible Slurm plugin auth_munge.so": "scheduler-library-stale",
    "slurm_receive_msg: Zero Bytes were transmitted or received": "scheduler-library-stale",
    REGEX: "symbol-interposed",
    'error: Parse error in file /etc/slurm.conf line 1: "ClusterName=a"': "symbol-interposed",
    "undefined symbol: _ZN3foo3barENSt7__cxx1112basic_stringIcEE": "cxx-dual-abi",
    "CUDA error 34: CUDA driver is a stub library": "cuda-stubs",
    "libgomp.so.1: cannot allocate memory in static TLS block": "static-tls",
    "libx.so: cannot enable executable stack as shared object requires": "executable-stack",
    "./a: Symbol `table' has different size in shared object, consider": "copy-size-changed",
    "srun: error: node1: task 3: Illegal instruction (core dumped)": "cpu-level",
}  # fmt: skip
PREFIXES = ["", "12: ", "[1,0]<stderr>:", "[node01:04242] ", "node01: ", "> > ", "[rank3]: "]


def diagnose_text(text, **options):
    data = text if isinstance(text, bytes) else text.encode()
    return diagnose_log(io.BytesIO(data), **options).messages


def test_each_message_has_its_cause_in_every_layout():
    for text, rule in MESSAGES.items():
        (message,) = diagnose_text(text)
        assert (message.causes[0].rule, message.text) == (rule, " ".join(text.split()))
        assert f"-t {rule}" in message.causes[0].command
    expected_ids = {message.id for message in diagnose_text("\n".join(MESSAGES))}
    generator = random.Random(1)
    for prefix in PREFIXES:
        width = generator.randrange(20, 50)
        folded = [line for text in MESSAGES for line in textwrap.wrap(text, width)]
        cut = [
            text[offset : offset + width]
            for text in MESSAGES
            for offset in range(0, len(text), width)
        ]
        for lines in (folded, cut):
            log = "".join(f"{prefix}{line}\r\n" for line in lines)
            assert {message.id for message in diagnose_text(log)} == expected_ids, (prefix, width)


@pytest.mark.parametrize(
    "data",
    [
        REGEX.upper().encode(),
        REGEX.encode("utf-16"),
        REGEX.replace(" ", "\u00a0").encode("utf-8-sig"),
        b"keyvalue \x1b[1;31mregex\x1b[0m compilation failed",
        b"2024-05-01T10:00:00Z keyvalue regex\n2024-05-01T10:00:00Z compilation failed",
        b"\xff\xfe" * 99 + REGEX.encode() + b"\0" * 99,
    ],
)
def test_encodings_colours_and_time_stamps_are_ignored(data):
    assert [message.id for message in diagnose_text(data)] == ["slurm-regex"]


def test_every_symptom_of_every_rule_leads_to_that_rule(monkeypatch):
    rulebook = Rulebook()
    monkeypatch.setattr("linkaudit.explain.diagnosis.Rulebook", lambda _: rulebook)
    for rule in rulebook.rules.values():
        for symptom in rule.symptoms:
            text = symptom.replace("*", "/x1") + "x"
            is_recognised = rule.id in [c.rule for m in diagnose_text(text) for c in m.causes]
            assert is_recognised == (symptom not in ERRNO_TEXTS), symptom


@pytest.mark.parametrize(
    "text", ["", "rank 0 of 16\nrank 10 of 1", "dbus error", "OMP: Error #151", "all went well"]
)
def test_near_misses_are_not_recognised(text):
    assert diagnose_text(text) == []


def test_repeats_are_counted_once_each_across_blocks(monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_BYTES", 1009)
    lines = [f"{n}: libx.so: undefined symbol: name{n % 3}\n" for n in range(1000)]
    late, early = diagnose_text("step\n" * 7000 + "".join(lines) + REGEX)[::-1]
    assert (early.occurrence_count, early.line, early.subjects) == (
        1000,
        7001,
        ["name0", "name1", "name2"],
    )
    assert (late.occurrence_count, late.line) == (1, 8001)


def test_a_message_is_found_at_every_alignment():
    shortest = min(
        (p for m in load_messages(Rulebook()) for p in m.phrases if len(p.anchor) >= 15),
        key=lambda phrase: len(phrase.anchor),
    )
    for pad in range(17):
        assert diagnose_text("x" * pad + " " + shortest.text.replace("{}", "name"))


@pytest.mark.parametrize("kind", ["lines", "no-newlines", "binary", "repeated"])
def test_a_large_log_takes_bounded_memory(kind):
    """LINKAUDIT_LOG_MIB=1024 tries a gigabyte."""
    chunk = {
        "lines": b"[node01:42] step 1200 residual 1.5e-07 on rank 3 of 64\n",
        "no-newlines": b"energy ",
        "binary": random.Random(2).randbytes(1 << 16),
        "repeated": b"7: Parse error in file slurm.conf line 1\n",
    }[kind]
    block = chunk * ((1 << 20) // len(chunk) + 1)
    command = [sys.executable, "-m", "linkaudit", "explain", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for _ in range(int(os.environ.get("LINKAUDIT_LOG_MIB", "96"))):
            child.stdin.write(block)
        with open(f"/proc/{child.pid}/status") as status:
            peak_kib = int(status.read().partition("VmHWM:")[2].split()[0])
        output = child.communicate(REGEX.encode())[0].decode()
    assert "keyvalue regex compilation failed" in output
    assert ("at least 100000 times" in output) == (kind == "repeated")
    assert peak_kib < 64 << 10


def test_a_site_adds_a_message_and_invalid_entries_are_rejected(build):
    entry = "messages:\n  licence:\n    match: ['checkout of {} failed']\n    kind: not-link\n"
    build.write_file("rules/data/site.yml", entry)
    (message,) = diagnose_text("Checkout of ansys failed", rules_dirs=[build.dir / "rules"])
    assert (message.id, message.kind, message.subjects) == ("licence", "not-link", ["ansys"])
    for invalid_text, expected_message in [
        ("    causes: {missing-libary: x}\n", "did you mean 'missing-library'"),
        ("    look: lmstat\n", "a list"),
        ("  other: {match: ['*']}\n", "needs 4 letters"),
    ]:
        build.write_file("rules/data/site.yml", entry + invalid_text)
        with pytest.raises(UsageError, match=expected_message):
            diagnose_text("", rules_dirs=[build.dir / "rules"])
