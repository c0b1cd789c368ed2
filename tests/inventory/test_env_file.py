import pytest

from linkaudit.errors import UsageError
from linkaudit.inventory.env_file import read_env_file
from tests.support.build import run_command


@pytest.mark.parametrize("command", ["env", "env -0", "export -p"])
def test_shell_output_is_parsed(tmp_path, command):
    env = {"LD_LIBRARY_PATH": "/a b:$ORIGIN/../lib", "PS3": '$USER "x" # y', "EMPTY": ""}
    script = f"module() {{ if :; then {{ :; }}; fi; }}; export -f module; {command} >saved"
    run_command("bash", "-c", script, env=env, cwd=tmp_path)
    assert read_env_file(str(tmp_path / "saved")).items() >= env.items()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# saved\r\n\r\nLD_PRELOAD = /a.so \r\n",
        "export LD_PRELOAD='/a.so';",
        'LD_PRELOAD="/a.so"  # ours',
        "LD_PRELOAD=/a.so # ours",
        "LD_PRELOAD=/a.so\0\n",
    ],
)
def test_handwritten_assignments_are_parsed(build, text):
    assert read_env_file(str(build.write_file("env", text))) == {"LD_PRELOAD": "/a.so"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"A=b\nLD_LIBRARY_PATH=/a:$LD_LIBRARY_PATH", "env:2: LD_LIBRARY_PATH needs a shell"),
        (b'export A="${HOME}/lib"', "env:1: A needs a shell"),
        (b"export A=b LD_PRELOAD=c", "env:1: expected one NAME=value"),
        (b"module load gcc", "env:1: expected NAME=value"),
        ("A=b\n".encode("utf-16"), "neither UTF-8 text"),
    ],
)
def test_ambiguous_input_is_rejected(tmp_path, data, message):
    (tmp_path / "env").write_bytes(data)
    with pytest.raises(UsageError, match=message):
        read_env_file(str(tmp_path / "env"))
