"""Commands that start, show and change runs."""
