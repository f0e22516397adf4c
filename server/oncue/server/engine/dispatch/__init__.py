"""Agents, and the choice of a run for each free slot."""
