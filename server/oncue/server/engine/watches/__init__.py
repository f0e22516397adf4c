"""The server's side of watches: who reads them, and what a reading changes."""
