"""Commands that run a server, an agent, or both."""
