"""The worker process. It imports neither gRPC nor the rest of the agent, so that it starts fast and stays small."""

# How a worker is started: its first argument. The modules to import follow.
LIST = "list"  # Prints the `call` of each async function, as JSON, and exits.
SINGLE = "single"  # Makes one call at a time.
SHARED = "shared"  # Makes many at once: coroutines on its event loop, and other functions in threads.
