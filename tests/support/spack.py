"""A store laid out as Spack lays it out, since Spack itself is in no package registry."""

import base64
import hashlib
import json

from linkaudit.audit_units import check_spack
from tests.support.build import CLEAN_ENVIRONMENT

TARGET = {"name": "x86_64", "vendor": "generic", "features": [], "parents": []}
VIRTUALS = {"openmpi": ["mpi"], "gcc": ["c", "cxx"], "llvm": ["c"]}


class Spec:
    def __init__(self, store, name, version, needs, tools, external, extra):
        digest = hashlib.sha1(repr((name, version, extra, [n.hash for n in needs])).encode())
        self.hash = base64.b32encode(digest.digest()).decode().lower()
        self.label, self.needs = f"{name}@{version}/{self.hash[:7]}", [*needs, *tools]
        self.prefix = external or store / "linux-x86_64" / f"{name}-{version}-{self.hash}"
        edges = [(n, ["build", "link"]) for n in needs] + [(n, ["build"]) for n in tools]
        self.node = {
            "name": name,
            "version": version,
            "arch": {"platform": "linux", "platform_os": "debian12", "target": TARGET},
            "namespace": "builtin",
            "parameters": {"build_system": "generic"},
            "dependencies": [
                {
                    "name": n.node["name"],
                    "hash": n.hash,
                    "parameters": {"deptypes": kinds, "virtuals": VIRTUALS.get(n.node["name"], [])},
                }
                for n, kinds in edges
            ],
            "hash": self.hash,
            **({"external": {"path": str(external), "module": None}} if external else {}),
            **extra,
        }

    def collect_nodes(self):
        return {self.hash: self.node} | {
            h: n for d in self.needs for h, n in d.collect_nodes().items()
        }


class SpackStore:
    def __init__(self, build, name="store"):
        self.build, self.dir, self.records = build, build.dir / name, {}
        self.database = self.dir / ".spack-db/index.json"

    def add(self, name, version="1.0", needs=(), tools=(), external=None, **extra):
        spec = Spec(self.dir, name, version, needs, tools, external, extra)
        self.records[spec.hash] = {"spec": spec.node, "path": str(spec.prefix), "installed": True}
        if not external:
            document = {
                "spec": {"_meta": {"version": 5}, "nodes": [*spec.collect_nodes().values()]}
            }
            self.build.write_file(spec.prefix / ".spack/spec.json", json.dumps(document))
        self.save()
        return spec

    def save(self):
        document = {"database": {"version": "8", "installs": self.records}}
        self.build.write_file(self.database, json.dumps(document))

    def compile_library(self, spec, name, *flags, source="int f(void){return 0;}", **options):
        return self.build.compile_library(spec.prefix / "lib" / name, source, *flags, **options)

    def compile_program(
        self, spec, *flags, source="int f(void); int main(){return f();}", **options
    ):
        return self.build.compile_program(
            spec.prefix / "bin" / spec.node["name"], source, *flags, **options
        )

    def audit(self, *specs, env=None, **options):
        variables = CLEAN_ENVIRONMENT | {name: str(value) for name, value in (env or {}).items()}
        return check_spack(specs, **({"stores": self.dir, "env": variables} | options))
