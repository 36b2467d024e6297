"""The three studies that ship with pytest-forklab."""
