"""A language run-time from an older GCC than the one that compiled its users.

If the code needs a symbol version that the run-time lacks, the loader fails and another rule
reports it. This check covers code that starts, but gets older behaviour than its compiler assumed.
"""

from collections.abc import Iterator

from linkaudit.checks._advice import advise_precedence, select_fix
from linkaudit.checks._alternatives import find_other_copies
from linkaudit.checks._providers import ProviderCheck
from linkaudit.checks._wording import format_load_reason
from linkaudit.elf.comment import Compiler, find_newest_gcc
from linkaudit.elf.file import ElfFile
from linkaudit.globs import Globs
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.scenario import Scenario
from linkaudit.site.versions import Version, format_version, parse_version


class Check(ProviderCheck):
    DATA = ("releases", "self_sufficient", "fixes")

    def prepare(self) -> None:
        super().prepare()
        releases = self.data.get_child("releases")
        self._series = [
            {
                version: parse_version(str(gcc))
                for version, gcc in releases.get_child(name).value.items()
            }
            for name in releases.value
        ]
        self._self_sufficient = Globs(self.data.get_strings("self_sufficient"))
        self._compilers: Memo[ElfFile, Compiler | None] = Memo(find_newest_gcc)
        self._limits: Memo[ElfFile, Version | None] = Memo(self._get_release_limit)

    def _get_release_limit(self, file: ElfFile) -> Version | None:
        """The first release of GCC that a run-time is seen to predate."""
        defined_versions = file.defined_versions
        for series in self._series:
            if known_releases := [series[version] for version in series.keys() & defined_versions]:
                return min(
                    (later for later in series.values() if later > max(known_releases)),
                    default=None,
                )
        compiler = self._compilers[file] if file.soname and not file.is_program else None
        return (compiler.release[0] + 1,) if compiler else None

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        for runtime in self.list_providers(process):
            name, limit = process.load_records[runtime].name, self._limits[runtime.file]
            if limit is None:
                continue
            users = [library for library in process.added if name in library.file.needed]
            required_versions = [user.file.needed_versions.get(name, set()) for user in users]
            if not all(versions <= runtime.file.defined_versions for versions in required_versions):
                continue
            for user in users:
                gcc = self._compilers[user.file]
                if gcc and gcc.release >= limit and gcc.text not in self._self_sufficient:
                    yield self._create_fact(process, user, gcc, runtime, limit)

    def _create_fact(
        self, process: Process, user: Object, gcc: Compiler, runtime: Object, limit: Version
    ) -> Fact:
        details = [
            (user.label, f"built by GCC {gcc.text}"),
            ("loaded", format_load_reason(process, runtime)),
        ]
        copies = list(find_other_copies(process, user, process.load_records[runtime].name))
        replacement = None
        for copy in copies:
            if (copy_limit := self._limits[copy.file]) is None or gcc.release < copy_limit:
                details.append(("new enough", copy.path))
                replacement = copy
                break
        fact = self.rule.create_fact(
            cause=[runtime.real_path],
            objects=[user, runtime],
            details=details,
            explains=[library.real_path for library in (runtime, *copies)],
            user=user.label,
            runtime=runtime.label,
            compiler=format_version(gcc.release),
            limit=format_version(limit),
        )
        precedence = advise_precedence(process, runtime, replacement)
        return select_fix(self.rule, fact, "shadowed" if replacement else "absent", precedence)
