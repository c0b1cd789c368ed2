"""Interposers that are deliberate, and that break another part of the process."""
