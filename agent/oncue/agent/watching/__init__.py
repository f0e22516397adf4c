"""Reads watches and trigger paths."""
