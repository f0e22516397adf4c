"""The life of one run, from its firing to its end."""
