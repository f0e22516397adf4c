"""Reports and output, kept until the server has stored them."""
