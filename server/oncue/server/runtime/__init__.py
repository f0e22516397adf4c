"""Drives the engine: its clock, its commits, and the sessions with agents."""
