"""Commands that work on task files."""
