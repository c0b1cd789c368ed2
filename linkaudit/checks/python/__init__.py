"""Faults of Python packages that no ELF symbol shows."""
