"""A library into which the compiler linked start-up code that changes the whole process."""

from linkaudit.checks.base import ObjectCheck
from linkaudit.loader.files import Object
from linkaudit.results.fact import Fact


class Check(ObjectCheck):
    DATA = ("instructions",)

    def prepare(self) -> None:
        node = self.rule.node.get_child("data").get_child("instructions")
        try:
            self._patterns = {
                name: [*map(bytes.fromhex, node.get_strings(name))] for name in node.value
            }
        except ValueError:
            node.raise_error("instructions are written as pairs of hexadecimal digits")

    def run(self, loaded_object: Object) -> list[Fact]:
        code, patterns = (
            loaded_object.file.constructor,
            self._patterns.get(loaded_object.file.machine.name),
        )
        if not (code and patterns and all(map(code.__contains__, patterns))):
            return []
        return [
            self.rule.create_fact(
                cause=[loaded_object.real_path],
                objects=[loaded_object],
                library=loaded_object.label,
            )
        ]
