"""Timings and bills, side by side with peers. Run `python -m tests.benchmarks --help`; pytest collects none of it."""
