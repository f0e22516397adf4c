"""Runs with `each`, and their parts."""
