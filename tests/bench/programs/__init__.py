"""Data sets made from a seed, and the programs that read them.

They may run under the Python of $PROGRAMS, so they import nothing else from the benchmarks but
the stopwatch. A module has `make_SET(folder, seed, shrink)` and `run_PROGRAM(watch, seed, shrink)`.
A program works in the current directory, and returns a value whose repr covers all that it read.
"""
