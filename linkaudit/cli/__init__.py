"""The command line: it parses options and prints, and holds no logic."""
