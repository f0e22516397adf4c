"""Every feature, by each interface that reaches it, on a server whose contents are `size` times the usual.

A feature is a function that prepares what one use needs and gives the ways to make that use, of which one is taken.
"""

FEATURES = {}
LINEAR = set()  # those whose job is ten times as large at ten times the size; the others should cost the same


def feature(function):
    FEATURES[function.__name__.replace("_", " ")] = function
    return function


def linear(function):
    LINEAR.add(function.__name__.replace("_", " "))
    return feature(function)
