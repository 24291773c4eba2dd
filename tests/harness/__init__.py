"""Starts, watches and stops real mounts for the tests, the benchmarks and the demo."""
