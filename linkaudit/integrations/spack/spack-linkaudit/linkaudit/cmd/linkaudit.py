"""`spack linkaudit`: Spack chooses the packages, and `linkaudit spack` audits them."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from typing import List

import spack.cmd
import spack.error
import spack.store
from spack.cmd.common import arguments

description = "find link-level faults in installed packages"
section = "admin"
level = "long"

FORWARDED_OPTIONS = ("--assume", "--config-file", "--format", "--profile", "--sysroot")


def setup_parser(subparser: argparse.ArgumentParser) -> None:
    for flag in FORWARDED_OPTIONS:
        subparser.add_argument(
            flag, dest=flag, metavar="VALUE", action="append", default=[], help="as for linkaudit"
        )
    arguments.add_common_arguments(subparser, ["constraint"])


def _select_hashes(args: argparse.Namespace, store: str) -> List[str]:
    specs = [spec for spec in args.specs() if not spec.external]
    constraints = spack.cmd.parse_specs(args.constraint)
    for constraint in constraints:
        if not any(spec.satisfies(constraint) for spec in specs):
            message = f"no installed package matches {constraint}; externals are not audited"
            raise spack.error.SpackError(message)
    # As with `linkaudit spack`, an upstream's packages are audited only if a spec matches them.
    if not constraints:
        specs = [spec for spec in specs if str(spec.prefix).startswith(store + "/")]
    if not specs:
        raise spack.error.SpackError(f"no package is installed in {store}")
    return ["/" + spec.dag_hash() for spec in specs]


def _build_command(args: argparse.Namespace) -> List[str]:
    executable = os.environ.get("LINKAUDIT_COMMAND") or "linkaudit"
    if not shutil.which(executable):
        raise spack.error.SpackError(f"{executable}: no such command; set LINKAUDIT_COMMAND")
    store = str(spack.store.STORE.root)
    command = [executable, "spack", "--store", store]
    command += [f"--upstream={database.root}" for database in spack.store.STORE.upstreams or ()]
    command += shlex.split(os.environ.get("LINKAUDIT_OPTIONS", ""))
    command += [f"{flag}={value}" for flag in FORWARDED_OPTIONS for value in getattr(args, flag)]
    return command + _select_hashes(args, store)


def linkaudit(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    try:
        status = subprocess.call(_build_command(args))
    except (spack.error.SpackError, spack.error.SpecSyntaxError, OSError, ValueError) as error:
        # Spack would exit with status 1, which from linkaudit means that the audit found errors.
        print(f"linkaudit: {error}", file=sys.stderr)
        return 2
    return status if status >= 0 else 128 - status
