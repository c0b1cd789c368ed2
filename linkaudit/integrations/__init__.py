"""The files that other tools load. They run in those tools' Pythons, never in linkaudit's."""

import os

_FILES = {
    "ansible-playbook": "ansible/node-types.yml",
    "ansible-roles": "ansible/roles",
    "easybuild-check": "easybuild/sanity-check.eb",
    "easybuild-hooks": "easybuild/hooks.py",
    "easybuild-recipe": "easybuild/linkaudit-0.2.0-GCCcore-15.2.0.eb",
    "slurm-array": "slurm/linkaudit-array.sh",
    "spack-callback": "spack/run_after.py",
    "spack-extension": "spack/spack-linkaudit",
    "spack-repo": "spack/spack_repo/linkaudit",
}
PATHS = {name: os.path.join(os.path.dirname(__file__), path) for name, path in _FILES.items()}
