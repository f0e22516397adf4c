"""Starting, reading, controlling and purging runs."""
