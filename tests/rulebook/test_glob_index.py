import random
from fnmatch import fnmatchcase

from linkaudit.rulebook.glob_index import Constraint, GlobIndex


def test_every_matching_entry_is_a_candidate():
    generator = random.Random(1)

    def make_text(alphabet):
        return "".join(generator.choices(alphabet, k=generator.randrange(1, 6)))

    globs = [make_text(["a", "b", "/", "*", "?", "[", "]", "[!a]", "[*]"]) for _ in range(500)]
    index = GlobIndex([Constraint("name", [glob])] for glob in globs)
    for value in [make_text("ab/[]*") for _ in range(300)]:
        expected = {n for n, glob in enumerate(globs) if fnmatchcase(value, glob)}
        assert expected <= set(index.find_candidates({"name": lambda value=value: [value]}))


def test_an_entry_is_indexed_by_its_rarest_text():
    index = GlobIndex(
        [Constraint("path", ["/apps/*"]), Constraint("name", [f"common_prefix_*_{number}_*"])]
        for number in range(1000)
    )
    getters = {"path": lambda: ["/apps/a"], "name": lambda: ["common_prefix_x_17_y"]}
    assert index.find_candidates(getters) == [17]
