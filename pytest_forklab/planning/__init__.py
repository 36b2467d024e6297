"""`forklab plan`: what a study will cost and what it can show, before any money is spent."""
