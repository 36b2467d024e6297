"""Helpers for writing experiments: tables, text files, forks, figures and quotes."""
