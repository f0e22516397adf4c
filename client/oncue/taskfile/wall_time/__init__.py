"""Dates and times in a zone, and the instants that they name. The command line needs these without a server."""
