"""Sources that list files, on the agent or on a server."""
