"""The calls that the server answers, and their bindings to gRPC, HTTP and the console."""
