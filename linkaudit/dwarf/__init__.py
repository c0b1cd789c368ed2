"""Where a definition was written, and what its type is.

locate.py     which file holds an object's debug data, if any does
reader.py     the entry point: caches open files, sets the work budget and handles corrupt data
objects.py    which object file or archive member defines a symbol
records.py    the bytes of one unit's debugging entries
scan.py       selecting entries without decoding the others
entries.py    debugging entries, with a work budget
prefilter.py  which compilation units are worth parsing for a symbol
lookup.py     from a symbol to its entry and source line
formatting.py types and signatures as text
layout.py     the offsets of a structure's members
compare.py    the first difference between two types that breaks a call
"""
