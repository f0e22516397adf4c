"""Queues, and the agents that serve them."""
