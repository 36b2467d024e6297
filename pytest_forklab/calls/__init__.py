"""One run's calls, and the sources that answer them."""
