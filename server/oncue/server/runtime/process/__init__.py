"""What the server's process takes from its machine: memory, open files and the data folder."""
