"""Starts, tracks and stops process trees."""
