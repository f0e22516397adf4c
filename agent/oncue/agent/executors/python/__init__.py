"""Runs Python functions in worker processes, which the supervisor feeds."""
