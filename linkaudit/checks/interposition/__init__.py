"""References that bind to a definition other than the expected one.

displaced.py      finds them
relation.py       how the two files are related, which selects the rule
classification.py classifies each symbol, with the next four
names.py          what a name's spelling shows
evidence.py       kinds, sizes and forwarding
comparison.py     one symbol's two definitions, by their code or data
common_source.py  whether the two come from one source
origins.py        source lines and types, from debug data
split.py          one API served by two providers
allocator.py      an allocator that lacks a function which is called
side_by_side.py   two versions of a library that share nothing
fixes.py          which advice works
check.py          creates the facts
"""

from linkaudit.checks.interposition.check import Check

__all__ = ["Check"]
