from spack.package import run_after, which


class Example:
    # Copy this method into a recipe's package class, or into its builder class if it has one.
    @run_after("install")
    def audit_links(self):
        import os
        import shlex

        import spack.error
        import spack.paths
        import spack.store

        package = getattr(self, "pkg", self)
        # Only Spack can evaluate an inherited or computed list. Later audits read this file too.
        patterns = getattr(package, "unresolved_libraries", ())
        if patterns:
            with open(os.path.join(package.prefix, ".spack", "unresolved_libraries"), "w") as file:
                file.writelines(pattern + "\n" for pattern in patterns)

        # The database has no record of this package yet, and may lack its dependencies' records.
        arguments = ["spack", f"--store={package.prefix}"]
        dependencies = list(package.spec.traverse(root=False, deptype=("link", "run")))
        upstreams = dependencies + package.spec.dependencies(deptype="build")
        prefixes = sorted({str(spec.prefix) for spec in upstreams if not spec.external})
        arguments += [f"--upstream={prefix}" for prefix in prefixes]
        if os.path.exists(os.path.join(spack.store.STORE.root, ".spack-db", "index.json")):
            arguments.append(f"--upstream={spack.store.STORE.root}")
        # The build environment is not the run environment, and the stage is about to be deleted.
        arguments += ["--profile=post-build", "--clean-env", f"--build-dir={package.stage.path}"]
        # A plugin's host, such as an external Python, is found on PATH.
        directories = [os.path.join(spec.prefix, "bin") for spec in [package.spec, *dependencies]]
        arguments.append("--env=PATH=" + ":".join([*directories, "/usr/bin", "/bin"]))
        # Spack drops relative RPATH entries after this step.
        arguments.append("--skip-list=search-path-relative")
        arguments += shlex.split(os.environ.get("LINKAUDIT_OPTIONS", ""))

        linkaudit = which(os.environ.get("LINKAUDIT_COMMAND") or "linkaudit", required=True)
        # Configuration and waivers come from where Spack was started, not from the source tree.
        source_directory = os.getcwd()
        os.chdir(spack.paths.spack_working_dir or "/")
        try:
            report = linkaudit(*arguments, output=str, fail_on_error=False)
        finally:
            os.chdir(source_directory)
        print(report)
        if linkaudit.returncode:
            # Spack shows only the end of the log, so repeat each finding with its fix.
            findings = [text for text in report.split("\n\n") if text.startswith("error[")]
            lines = "\n".join(findings).splitlines()
            summary = [line for line in lines if line.startswith(("error[", "  fix  "))]
            verdict = "found faults in" if linkaudit.returncode == 1 else "could not audit"
            raise spack.error.InstallError(
                "\n".join([f"linkaudit {verdict} {package.prefix}", *summary])
            )
