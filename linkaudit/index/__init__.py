"""Per installation prefix: which file needs which, and which defines what.

The index describes the file system, not the command line, so its answers are the same whichever
files are audited. Each part is read when a verdict first depends on it.
"""
