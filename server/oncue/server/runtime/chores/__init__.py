"""Work that goes on in the background of a term, in steps so small that no firing waits behind one."""
