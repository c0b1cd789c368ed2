"""The mechanisms that rules use, one a module. A rule's `check` is the module's name from here.

A module whose name starts with `_` holds what several checks share.
"""
