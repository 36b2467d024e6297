"""Checks a study from its files alone.

Nothing here is shared with the code that wrote them: docs/records.md and docs/verdicts.md are all that it follows,
so a fault in the records, the statistics or the gateway cannot hide by being made twice.
"""
