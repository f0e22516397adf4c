"""Applying definitions, and looking at tasks."""
