"""One attempt: its job, its files, its output and its result."""
