import json
import os
import resource
import struct
import subprocess
import sys

import pytest

from linkaudit.errors import UsageError
from linkaudit.report.document import dump_document, serialize_report
from linkaudit.report.files import write_file
from tests.support.build import audit_paths, run_command
from tests.support.components import require_component, require_package_file, require_tool


def test_one_run_writes_every_format(tree):
    names = {"json": "a.json", "sarif": "a.sarif", "junit": "a.xml", "html": "a.HTML"}
    result = tree.run_cli("bin", *(f"-o{name}" for name in names.values()), "-o", "text=a.out")
    assert (result.returncode, result.stdout) == (1, (tree.dir / "a.out").read_text())
    for format_name, name in names.items():
        assert (tree.dir / name).read_text() == tree.run_cli(
            "report", "a.json", "-f", format_name
        ).stdout


def test_a_format_that_goes_to_a_file_leaves_stdout_as_text(tree):
    assert tree.run_cli("bin/sound", "-f", "sarif", "-o", "out").stdout.startswith("RECAP")
    assert json.loads((tree.dir / "out").read_text())["version"] == "2.1.0"
    assert tree.run_json("bin/sound", "--sarif-file", "out")["recap"]["ok"] == 1
    assert json.loads(tree.run_cli("bin/sound", "-o", "json=-").stdout)["schema"] == 1


def test_format_json_prints_the_document_even_if_a_file_takes_it(tree):
    result = tree.run_cli("bin", "-f", "json", "-o", "a.json")
    assert json.loads(result.stdout) == json.loads((tree.dir / "a.json").read_text())


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("-o json=bin/sound", "not overwriting a program"),
        ("-o link.json", "not overwriting a program"),
        ("-o json=/dev/zero", "not writing to a device"),
        ("-o json=bin", "a directory"),
        ("-o absent/a.json", "does not exist"),
        ("-o a.json -o html=./a.json", "named as an output twice"),
        ("-o a.pdf", "write FORMAT=FILE"),
        ("-o jsno=a", "did you mean 'json'"),
        ("-o text=waivers -i waivers", "a file that this run reads"),
        ("--generate-ignore -i bin/sound", "not overwriting a program"),
    ],
)
def test_a_bad_destination_is_refused_before_the_audit(tree, arguments, expected_message):
    (tree.dir / "link.json").symlink_to("bin/sound")
    tree.write_file("waivers", "")
    before = (tree.dir / "bin/sound").read_bytes()
    assert expected_message in tree.run_expecting_error("bin", *arguments.split())
    assert (tree.dir / "bin/sound").read_bytes() == before


def test_an_audited_file_that_is_not_elf_is_kept(build):
    modulefile = build.write_file("gcc.lua", "load")
    with pytest.raises(UsageError, match="this run reads"):
        write_file(str(modulefile), "report", [str(modulefile)])
    assert modulefile.read_text() == "load"


def test_a_symlink_and_permissions_are_preserved(build):
    real, link = build.write_file("real", "old"), build.dir / "link"
    real.chmod(0o640)
    link.symlink_to(real)
    with real.open() as reader:
        write_file(str(link), "new")
        assert reader.read() == "old"
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(str(pipe), "report")
        assert (reader.read(), pipe.is_fifo()) == ("report", True)


def test_a_write_that_fails_leaves_the_old_file_and_loses_no_other(tree):
    page = tree.write_file("out/a.html", "old")
    result = subprocess.run(
        [sys.executable, "-Bm", "linkaudit", "bin/sound", "-o", page, "-o", "out/a.txt"],
        cwd=tree.dir,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (result.returncode, result.stderr) == (2, f"linkaudit: {page}: File too large\n")
    assert (page.read_text(), sorted(os.listdir(page.parent))) == ("old", ["a.html", "a.txt"])


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("input_name", "arguments"),
    [
        ("saved.json", "report saved.json"),
        ("saved.json", "report --compare login=saved.json compute=other.json"),
        ("saved.json", "report other.json --since saved.json"),
        (".linkaudit.yml", "bin/sound"),
        ("../.config/linkaudit/config.yml", "deps bin/sound"),
        (".linkaudit-ignore", "bin/sound"),
        ("variables", "bin/sound --env-file variables"),
        ("rules/data/site.yml", "bin/sound -r rules"),
        ("bin/notes", "bin"),
    ],
)
def test_an_output_never_replaces_an_input(tree, input_name, arguments, link):
    saved = dump_document(serialize_report(audit_paths(tree.dir / "bin/sound")))
    tree.write_file("other.json", saved)
    content = saved if input_name.endswith(".json") else "# comment\n" + "{}" * (".y" in input_name)
    output_path = input_path = tree.write_file(input_name, content)
    if link:
        link(input_path, output_path := tree.dir / "alias")
    result = tree.run_cli(*arguments.split(), "-o", f"json={output_path}")
    assert f"{output_path}: not overwriting a file that this run reads" in result.stderr
    assert (result.returncode, output_path.read_text()) == (2, content)


@pytest.mark.parametrize("input_name", ["slurm.conf", "nodes.conf"])
def test_an_output_never_replaces_the_slurm_configuration(tree, input_name):
    require_package_file("/usr/include/slurm/slurm.h", "libslurm-dev")
    app = tree.compile_program("app", "int main(void) { slurm_init(0); }", "-lslurm")
    tree.write_file("nodes.conf", "NodeName=n1\n")
    conf = tree.write_file("slurm.conf", "ClusterName=a\nSlurmctldHost=b\nInclude nodes.conf\n")
    content = (tree.dir / input_name).read_text()
    result = tree.run_cli(app, "-o", f"text={input_name}", env={"SLURM_CONF": conf})
    assert (result.returncode, (tree.dir / input_name).read_text()) == (2, content)


def test_an_output_never_replaces_a_modulefile_that_only_lmod_reads(tree):
    lmod = require_package_file("/usr/share/lmod/lmod/libexec/lmod", "lmod")
    tree.write_file("mods/app/1.lua", f'load("base")\nprepend_path("PATH", "{tree.dir}/bin")')
    dependency = tree.write_file("mods/base/1.lua", 'setenv("A", "1")')
    arguments = ("modules", "app", "--modulepath", "mods", "--module-command", lmod)
    result = tree.run_cli(*arguments, "-o", f"json={dependency}")
    assert (result.returncode, dependency.read_text()) == (2, 'setenv("A", "1")')


def test_earlier_reports_in_the_audited_directory_are_replaced(tree):
    formats = ("text", "json", "sarif", "junit", "html")
    arguments = ["bin", *(f"-o{name}=bin/report-{name}" for name in formats), "-otext=unrelated"]
    unrelated = tree.write_file("unrelated", "placeholder")
    for _ in range(2):
        result = tree.run_cli(*arguments)
        assert (result.returncode, result.stderr, unrelated.read_text()) == (1, "", result.stdout)


def test_a_new_baseline_is_not_also_a_report(tree):
    arguments = ("bin", "--generate-ignore", "-o", "text=.linkaudit-ignore")
    assert "a file that this run reads" in tree.run_expecting_error(*arguments)


def set_acl(path, attribute):
    """user::rw- user:54322:rw- group::r-- mask::rw- other::---, in the kernel's encoding."""
    entries = [(1, 6, -1), (2, 6, 54322), (4, 4, -1), (16, 6, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, acl)
    except OSError as error:
        require_component(False, f"a file system with POSIX ACLs ({error.strerror})")


def get_permissions(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, attributes


def test_a_replaced_report_keeps_its_owner_mode_and_acl(build):
    require_component(os.geteuid() == 0, "root, to change a file's owner")
    path = build.write_file("report", "old")
    os.chown(path, 54321, 54323)
    set_acl(path, "system.posix_acl_access")
    expected = get_permissions(path)
    write_file(str(path), "new")
    assert (path.read_text(), get_permissions(path)) == ("new", expected)


def test_a_replaced_report_does_not_inherit_the_default_acl(build):
    path = build.write_file("report", "old")
    set_acl(build.dir, "system.posix_acl_default")
    expected = get_permissions(path)
    write_file(str(path), "new")
    assert get_permissions(path) == expected


def test_another_users_report_is_rewritten_in_place_without_cap_chown(tree):
    require_component(os.geteuid() == 0, "root, to change a file's owner")
    path = tree.write_file("out/report.txt", "old" * 100)
    os.chown(path, 54321, 54323)
    expected = get_permissions(path)
    command = (require_tool("setpriv"), "--bounding-set=-chown", sys.executable, "-m", "linkaudit")
    result = run_command(*command, "bin/sound", "--no-config", "-o", path, cwd=tree.dir)
    assert (result.returncode, path.read_text()) == (0, result.stdout)
    assert (get_permissions(path), os.listdir(path.parent)) == (expected, ["report.txt"])
