"""Attempts that run as Kubernetes Jobs. Only an agent with `--containers kubernetes` imports this."""
