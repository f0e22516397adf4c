"""Checks each kind of definition, and resolves it into the form that the engine uses."""
