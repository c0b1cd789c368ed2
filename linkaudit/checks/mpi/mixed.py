"""Parts of different MPIs in one process."""

import struct
from collections.abc import Iterator

from linkaudit.checks._wording import format_load_reason, format_symbol_list
from linkaudit.checks.base import ProcessCheck
from linkaudit.loader.files import Object
from linkaudit.loader.process import Process
from linkaudit.loader.root import is_within
from linkaudit.loader.search import LIBRARY_PATH, PRELOAD
from linkaudit.memo import Memo
from linkaudit.results.fact import Fact
from linkaudit.scenarios.mpi import COMPONENT_PATHS, MpiTree, MpiTrees, get_component_name
from linkaudit.scenarios.scenario import Scenario
from linkaudit.scenarios.unresolved import UnresolvedReferences
from linkaudit.site import probing
from linkaudit.site.libraries import get_needed_names
from linkaudit.site.mpi import MPICH, OPEN_MPI, Mpi, defines_symbol, imports_symbol
from linkaudit.site.versions import Version, format_version, is_version_mismatch, parse_version

# An Open MPI component's record: three numbers, its project's name, then the project's version.
_COMPONENT_VERSION = "28x3i"
_CALLS_WITHOUT_HANDLES = ("MPI_Init", "MPI_Finalize", "MPI_Wtime")
_COMMUNICATOR_SOURCES = (
    *("ompi_mpi_comm_world", "ompi_mpi_comm_self", "ompi_mpi_comm_null"),
    *("MPI_Comm_f2c", "PMPI_Comm_f2c", "MPI_Comm_fromint", "MPI_Comm_get_parent"),
    *("MPI_Comm_create_from_group", "MPI_Comm_join"),
)


class Check(ProcessCheck):
    def prepare(self) -> None:
        self._trees = self.context.get_shared(MpiTrees)
        self._mpis = self._trees.mpis
        self._versions: Memo[Object, Version] = Memo(_read_open_mpi_version)
        self._header_evidence: Memo[tuple[Object, str], str] = Memo(
            lambda key: self._mpis.find_header_evidence(*key)
        )

    def run(self, process: Process, scenario: Scenario) -> Iterator[Fact]:
        tree = self._trees.get_tree(process)
        if not tree.mpis:
            return
        first = tree.mpis[0]
        # An interface library that is built on top of an MPI is not a second MPI.
        others = [
            m for m in tree.mpis[1:] if m.object not in process.get_dependencies(first.object)
        ]
        for other in others:
            if other.object in process.added:
                yield self._create_two_mpis_fact(process, first, other)
        for stub in filter(self._mpis.is_stub, tree.providers):
            if tree.mpi or stub in process.added:
                yield self._create_stub_fact(process, first, stub)
        if not others:
            yield from self._check_header_families(tree, first)
            yield from self._check_parts(tree, first)

    def _create_two_mpis_fact(self, process: Process, first: Mpi, second: Mpi) -> Fact:
        has_same_abi = first.family == second.family and (
            first.family != OPEN_MPI or first.version[:1] == second.version[:1]
        )
        involved_paths = [
            loaded_object.real_path
            for loaded_object in process.scope
            if self._mpis.identity[loaded_object]
            or self._is_part(loaded_object)
            or self._mpis.build_family[loaded_object][0]
        ]
        return self.rule.create_fact(
            "same-abi" if has_same_abi else "",
            cause=[first.object.real_path, second.object.real_path],
            objects=[second.object, first.object],
            details=[(mpi.title, _describe_load(process, mpi.object)) for mpi in (first, second)],
            explains=involved_paths,
            first=first.title,
            second=second.title,
            user=_get_requester(process, second.object).label,
            remedy=_select_remedy_for_two(process, first, second),
        )

    def _create_stub_fact(self, process: Process, mpi: Mpi, stub: Object) -> Fact:
        is_stub_first = process.scope.index(stub) < process.scope.index(mpi.object)
        case = "stub" if is_stub_first else "stub-behind"
        if not (is_stub_first or _has_displaced_handle_call(process, stub)):
            case = "stub-separate"
        return self.rule.create_fact(
            case,
            cause=[stub.real_path, mpi.object.real_path],
            objects=[stub, mpi.object],
            details=[
                ("stub", _describe_load(process, stub)),
                (mpi.title, _describe_load(process, mpi.object)),
            ],
            explains=[
                loaded_object.real_path for loaded_object in self._trees.get_tree(process).providers
            ],
            stub=stub.label,
            mpi=mpi.title,
            user=_get_requester(process, stub).label,
        )

    def _check_header_families(self, tree: MpiTree, mpi: Mpi) -> Iterator[Fact]:
        process = tree.process
        for loaded_object in process.scope if tree.mpi else process.added:
            if self._mpis.identity[loaded_object]:
                continue
            family, evidence = self._find_header_family(process, loaded_object, mpi)
            is_native = mpi.family == OPEN_MPI or mpi.core is mpi.object
            is_layered = family == OPEN_MPI and mpi.is_open_mpi and is_native
            if family and family != mpi.family and not is_layered:
                title = self._mpis.families.get(family, {"title": family})["title"]
                yield self.rule.create_fact(
                    "compiled",
                    cause=[loaded_object.real_path, mpi.object.real_path],
                    objects=[loaded_object, mpi.object],
                    details=[
                        (loaded_object.label, f"{loaded_object.path}: {evidence}"),
                        (mpi.title, format_load_reason(process, mpi.object)),
                    ],
                    explains=self._list_undefined_symbols(process, loaded_object),
                    user=loaded_object.label,
                    family=title,
                    mpi=mpi.title,
                    remedy=self._select_compile_remedy(loaded_object, title, mpi),
                )

    def _find_header_family(self, process: Process, user: Object, mpi: Mpi) -> tuple[str, str]:
        """The family whose header `user` was compiled with, and the evidence; or else empty."""
        family, evidence = self._mpis.build_family[user]
        if family not in ("", mpi.family) or evidence.startswith("it uses") or self._is_part(user):
            return family, evidence
        if not self._mpis.has_evidence_calls(user):
            return family, evidence
        if mpi.family == MPICH:
            if header_evidence := self._header_evidence[user, OPEN_MPI]:
                return OPEN_MPI, header_evidence
        elif not user.file.symbols.contains_text("ompi_"):
            if header_evidence := self._header_evidence[user, MPICH]:
                return MPICH, header_evidence
            if mpi.family == OPEN_MPI and _has_no_communicator(process, user, mpi):
                return "another MPI", "it calls MPI with none of Open MPI's communicators"
        return family, evidence

    def _select_compile_remedy(self, user: Object, family_title: str, mpi: Mpi) -> str:
        """No other MPI can be loaded instead if `user` was linked with this one."""
        linked_family = self._mpis.get_linked_family(user)[0]
        if linked_family == mpi.family or mpi.object.label in get_needed_names(user.file):
            return (
                f"recompile {user.label} with the compiler wrapper of {mpi.title}, "
                "with no other MPI's headers in -I or CPATH"
            )
        return (
            f"load an MPI of {family_title} instead, or use a build of {user.label} for {mpi.title}"
        )

    def _list_undefined_symbols(self, process: Process, loaded_object: Object) -> list[str]:
        symbols = (
            self.context.get_shared(UnresolvedReferences)
            .get_unexplained_symbols(process)
            .get(loaded_object, ())
        )
        return [symbol.name for symbol in symbols]

    def _is_part(self, loaded_object: Object) -> bool:
        """One of an MPI's own language or run-time libraries."""
        return loaded_object.label.startswith(
            ("libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libopen-pal", "libopen-rte")
        ) or (
            loaded_object.label.startswith(("libmpi", "libfmpich"))
            and defines_symbol(loaded_object.file, "pmpi_init_", "_ZN3MPI10COMM_WORLDE")
        )

    def _check_parts(self, tree: MpiTree, mpi: Mpi) -> Iterator[Fact]:
        process = tree.process
        parts = [loaded_object for loaded_object in process.added if self._is_part(loaded_object)]
        versions = {
            part: self._versions[part] if mpi.family == OPEN_MPI else ()
            for part in (*parts, *tree.components)
        }
        # A builder can override the C library's version, so it counts only if some part shares it.
        comparable = any(version and version == mpi.version[:3] for version in versions.values())
        for part, version in versions.items():
            if version and comparable:  # stale files of another release may share the directory
                is_same_installation = version == mpi.version[:3]
            else:
                is_in_mpi_directory = is_within(
                    part.real_path, probing.get_dirname(mpi.object.real_path)
                )
                is_same_installation = (
                    is_in_mpi_directory or probing.get_install_prefix(part.real_path) == mpi.prefix
                )
            if is_same_installation or self._mpis.build_family[part][0] not in ("", mpi.family):
                continue
            undefined = self._list_undefined_symbols(process, part)
            location = format_load_reason(process, part) if part in parts else part.path
            details = [
                (
                    part.label,
                    f"{location}, release {format_version(version)}" if version else location,
                )
            ]
            details.append((mpi.title, format_load_reason(process, mpi.object)))
            details += [("undefined", format_symbol_list(undefined))] if undefined else []
            # Open MPI's libraries of one release all need the same run-time library.
            runtime_names = {
                name
                for library in (part, mpi.core)
                for name in get_needed_names(library.file)
                if name.startswith("libopen-pal")
            }
            is_incompatible = (
                undefined or len(runtime_names) > 1 or is_version_mismatch(version[:2], mpi.version)
            )
            yield self.rule.create_fact(
                "parts" if is_incompatible else "parts-alike",
                cause=[probing.get_install_prefix(part.real_path), mpi.object.real_path],
                objects=[part, mpi.object],
                details=details,
                explains=undefined,
                part=part.label if part in parts else "the components",
                directory=part.origin,
                remedy=_select_part_remedy(process, part, mpi),
                mpi=mpi.title,
            )


def _has_displaced_handle_call(process: Process, stub: Object) -> bool:
    """Whether a call that is meant for `stub`, and may pass a handle, binds to an earlier file."""
    earlier = process.scope[: process.scope.index(stub)]
    return any(
        any(other.file.symbols.find_definition(name) for other in earlier)
        for user in process.get_dependents(stub)
        for name in user.file.symbols.imports
        if name not in _CALLS_WITHOUT_HANDLES and stub.file.symbols.find_definition(name)
    )


def _has_no_communicator(process: Process, user: Object, mpi: Mpi) -> bool:
    """Whether a program uses a communicator that nothing in its process can supply.

    Open MPI's communicators derive from its `ompi_` variables, or from `_COMMUNICATOR_SOURCES`.
    """
    if not (user.file.is_program and imports_symbol(user.file, "MPI_Comm_rank", "MPI_Comm_size")):
        return False
    if not imports_symbol(user.file, "MPI_Init", "MPI_Init_thread") or imports_symbol(
        user.file, "dlopen", "dlsym"
    ):
        return False
    return not any(
        imports_symbol(other.file, *_COMMUNICATOR_SOURCES)
        for other in process.scope
        if other not in (mpi.object, mpi.core)
    )


def _select_remedy_for_two(process: Process, first: Mpi, second: Mpi) -> str:
    for mpi in (first, second):
        if process.load_records[mpi.object].found_by == PRELOAD:
            return f"remove {mpi.object.path} from the preloaded libraries"
    user = _get_requester(process, second.object)
    if first.object in process.get_dependencies(user):
        return f"rebuild {user.label} with only one of them"
    return f"rebuild {user.label} with {first.title}, or everything with {second.title}"


def _select_part_remedy(process: Process, part: Object, mpi: Mpi) -> str:
    """The fix depends on what selected the part: a variable, a file's own tags, or a directory."""
    load_record = process.load_records.get(part)
    if load_record is None:  # a component
        if variable := next(filter(process.environment.get, COMPONENT_PATHS), ""):
            return f"unset {variable}"
        return f"reinstall {mpi.title} into an empty prefix: {part.origin} has stale components"
    if load_record.found_by == LIBRARY_PATH and part.origin != mpi.object.origin:
        return f"remove {part.origin} from LD_LIBRARY_PATH, or take all of MPI from there"
    if (
        process.load_records[mpi.object].found_by == LIBRARY_PATH
        and part.origin != mpi.object.origin
    ):
        return f"remove {mpi.object.origin} from LD_LIBRARY_PATH, or take all of MPI from there"
    if part.origin == mpi.object.origin:
        return f"reinstall {mpi.title} into an empty prefix: {part.label} is a stale file"
    requester = _get_requester(process, part)
    return f"relink {requester.label} with the compiler wrapper of {mpi.title} only"


def _get_requester(process: Process, loaded_object: Object) -> Object:
    return process.load_records[loaded_object].parent or loaded_object


def _describe_load(process: Process, loaded_object: Object) -> str:
    return f"{loaded_object.path}, loaded by {_get_requester(process, loaded_object).label}"


def _read_open_mpi_version(part: Object) -> Version:
    for name in ("opal_version_string", "orte_version_string"):
        if text := probing.read_symbol_text(part.file, name):
            return parse_version(text)[:3]
    record = probing.read_symbol_bytes(part.file, f"mca_{get_component_name(part.path)}_component")
    layout = struct.Struct(part.file.machine.order + _COMPONENT_VERSION)
    has_project_name = len(record) >= layout.size and record[12:16] in (b"opal", b"orte", b"ompi")
    return layout.unpack_from(record) if has_project_name else ()
