"""The HTTP listener: probes, metrics and events."""
