"""The time and memory of each feature: python -m tests.benchmarks.features --help"""
