"""Works out what an apply or a delete changes."""
