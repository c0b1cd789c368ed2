"""Searching for fixes, and proving them in the loader model. Nothing is written or run.

The audit records each fact's `lookups`. From them `candidates` proposes edits, `model` applies
them, `proof` audits again every target that they can affect, and `commands` renders the fixes.
"""
