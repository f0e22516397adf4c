"""Reads what is typed into forms, and guards against stale and repeated ones."""
