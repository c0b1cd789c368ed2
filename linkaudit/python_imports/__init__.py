"""What a Python package loads before one of its ELF files, read from source that is never run.

analyzer.py       the API: a file's import order, usage, variants and requirements
package.py        one package: its trace, entry points and the usage of each file
environment.py    the caches that all traces over one search path share
records.py        the result types
names.py          extension file names and entry points
finder.py         from a module name to its file, and back
distributions.py  RECORD and METADATA
sources.py        parsing, with function bodies deferred
values.py         the abstract values
stdlib.py         models of the standard library's path and platform functions
expressions.py    evaluation of expressions and calls
statements.py     execution of statements, and the conditions that guard them
tracer.py         imports and ctypes calls, recorded in order
compiled.py       the modules that a compiled extension imports
command_line.py   the arguments of `python`
startup.py        an interpreter's `sys.path`
program.py        the trace of a script, a module or `-c` code
program_finder.py module lookup for that trace
importers.py      which modules of a package may load a file
"""
