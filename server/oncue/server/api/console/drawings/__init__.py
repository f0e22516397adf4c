"""Works out where things go in the console's pictures. The templates draw them."""
