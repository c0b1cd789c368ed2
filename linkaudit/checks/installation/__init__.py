"""Faults in how software was installed: its location, permissions and `#!` lines."""
