"""Schedules and events, and the index that finds what they fire."""
