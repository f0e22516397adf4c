"""The things that a watch reads.

Each field of `Watch.source` has a module of its name here, with one blocking function:
`read(settings, look) -> Reading`. Timing, limits and the masking of errors are in `reader`.
"""
