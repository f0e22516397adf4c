"""Sources that are read over HTTP."""
