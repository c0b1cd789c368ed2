"""Parsing of one ELF file's link interface, independent of any other file."""
