#!python
"""The second stage of the `linkaudit` command: restore the caller's variables, then run."""

import os
import sys

SAVED_PREFIX = "_LINKAUDIT_SAVED_"
os.environ.pop("GLIBC_TUNABLES", None)
for name in [name for name in os.environ if name.startswith(SAVED_PREFIX)]:
    os.environ[name.removeprefix(SAVED_PREFIX)] = os.environ.pop(name)

# Spack, EasyBuild and `pip install --prefix` supply packages through PYTHONPATH. linkaudit's entry
# and those after it take precedence; earlier entries serve only for what is found nowhere else.
python_path = [path for path in os.environ.get("PYTHONPATH", "").split(":") if path.startswith("/")]
prefix = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
version = f"python3.{sys.version_info.minor}"
# The Spack recipe installs the dependencies there, because Spack's builds unset PYTHONPATH.
bundled_directory = f"{prefix}/libexec/linkaudit"
preferred_paths = [bundled_directory] if os.path.isdir(bundled_directory) else []
for layout in ("lib/{}/site-packages", "lib64/{}/site-packages", "lib/{}/dist-packages", ""):
    site_packages = os.path.normpath(f"{prefix}/{layout.format(version)}")
    if site_packages in sys.path:
        break
    if os.path.isfile(f"{site_packages}/linkaudit/__init__.py"):
        real_paths = [*map(os.path.realpath, python_path), site_packages]
        preferred_paths += real_paths[real_paths.index(site_packages) :]
        break
if preferred_paths:
    after_stdlib = 1 + max(
        index for index, path in enumerate(sys.path) if path.endswith("lib-dynload")
    )
    sys.path[after_stdlib:after_stdlib] = preferred_paths
sys.path += python_path

try:
    from linkaudit.cli.main import main

    main()
except KeyboardInterrupt:  # during the imports; `main` handles a later one
    print("linkaudit: interrupted", file=sys.stderr)
    sys.exit(130)
