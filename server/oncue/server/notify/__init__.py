"""Delivers the notices that the engine has stored."""
