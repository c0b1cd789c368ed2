import pytest

from linkaudit.results.wording import Variant, render_variants


@pytest.mark.parametrize(
    ("names", "heading", "fix"),
    [
        ("a", "a and libz clash", "rebuild a"),
        ("ba", "a (or b) and libz clash", "rebuild a and b"),
        ("abc", "a (or b or c) and libz clash", "rebuild a, b and c"),
        ("abcde", "a (or b or 3 others) and libz clash", "rebuild a, b and 3 others"),
    ],
)
def test_a_merged_heading_gives_alternatives_and_its_fix_covers_all(names, heading, fix):
    variants = [
        Variant("{name} and libz clash", "rebuild {name}", "", (("name", name),)) for name in names
    ]
    assert render_variants(variants) == (heading, fix, "")
