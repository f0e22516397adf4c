"""What lets several files make one set of definitions: `include`, `vars`, `defaults` and `ship`."""
