"""Processes: the supervisor that owns them, the agent's client of it, and what differs between operating systems."""
