"""Building container images, and running them with the real Apptainer."""

import os
import shutil
import struct

from tests.support.build import run_command
from tests.support.components import require_component, require_stack, require_tool

LIBRARY_DIRECTORY = "usr/lib/x86_64-linux-gnu"


def create_image_tree(top):
    """A merged-/usr root with this machine's glibc, sh and env, and an absolute loader symlink."""
    for directory in (LIBRARY_DIRECTORY, "usr/lib64", "usr/bin", "etc", "opt"):
        (top / directory).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (top / name).symlink_to(f"usr/{name}")
    for name in ("libc.so.6", "ld-linux-x86-64.so.2"):
        shutil.copy(f"/lib/x86_64-linux-gnu/{name}", top / LIBRARY_DIRECTORY)
    (top / "lib64/ld-linux-x86-64.so.2").symlink_to(f"/{LIBRARY_DIRECTORY}/ld-linux-x86-64.so.2")
    for name in ("sh", "env"):
        shutil.copy(require_tool(name), top / "usr/bin")
    return top


def build_squashfs(tree, *options):
    path = tree.with_suffix(".sqsh")
    result = run_command(
        require_tool("mksquashfs"), tree, path, "-noappend", "-processors", "1", *options
    )
    assert result.returncode == 0, result.stderr
    return path


def wrap_in_sif(squashfs, file_system=1, role=2):
    """The smallest SIF: a header, one partition descriptor, and the partition."""
    header = struct.pack("<32x10s46xQQ24x", b"SIF_MAGIC", 1, 128)
    descriptor = struct.pack(
        "<I?12xQQ168xII376x", 0x4004, True, 128 + 585, len(squashfs), file_system, role
    )
    return header + descriptor + squashfs


def get_apptainer_path():
    """A PATH on which Apptainer, and so its configuration, is found."""
    return f"/usr/bin:/bin:/usr/sbin:{require_stack('apptainer')}/bin"


def run_apptainer(*arguments, env=None, cwd="/"):
    require_component(os.geteuid() == 0, "root, for a network namespace")
    variables = {"PATH": get_apptainer_path(), "HOME": "/root"} | (env or {})
    command = (require_tool("unshare"), "-n", "apptainer", "--silent", *arguments)
    return run_command(*command, env=variables, cwd=cwd)


def run_in_container(image, *command, options=(), **keywords):
    # By default root requests every capability, which a CI job may not have.
    return run_apptainer("exec", "--no-privs", *options, image, *command, **keywords)


def build_sif(tree, environment=""):
    """`environment` is the %environment section."""
    definition, path = tree.with_suffix(".def"), tree.with_suffix(".sif")
    definition.write_text(f"Bootstrap: localimage\nFrom: {tree}\n%environment\n{environment}\n")
    result = run_apptainer("build", "--force", path, definition)
    assert result.returncode == 0, result.stderr
    return path
