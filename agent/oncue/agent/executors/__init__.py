"""The ways of running an attempt."""
