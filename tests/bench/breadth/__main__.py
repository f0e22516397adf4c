"""Times every feature through each interface, at a usual size and at ten times that, and flags what grows or stalls."""

import argparse
import sys
import time
from contextlib import ExitStack, closing

from tests.bench import rig
from tests.bench.breadth import interfaces
from tests.bench.breadth.features import FEATURES, LINEAR, chains, definitions, runs, server  # noqa: F401
from tests.bench.breadth.stalls import Stalls
from tests.bench.breadth.world import World
from tests.bench.tables import number, print_table
from tests.support.services.postgres import Postgres

MOST_GROWTH = {True: 15, False: 2}  # by whether the job itself is ten times as large
NOISE = {"cli": 0.15}  # seconds of growth that are never flagged
USUAL_NOISE = 0.003
LONG = 0.1  # a use that takes this many seconds is timed once


def use(world, by, name, interface, repeats):
    """When each use began and ended."""
    spans = []
    while len(spans) < repeats and not (spans and spans[-1][1] - spans[-1][0] > LONG):
        make = FEATURES[name](world, by)[interface]
        began = time.monotonic()
        make()
        spans.append((began, time.monotonic()))
        world.settle()
    return spans


def ways_of(world, by, name):
    """Preparing a use can leave work for it to undo, so the first way is taken, which also warms the server."""
    ways = FEATURES[name](world, by)
    next(iter(ways.values()))()
    world.settle()
    return ways


def measure(postgres, size, options):
    """By feature and interface: the least seconds and the longest stall, or the error."""
    spans, errors = {}, {}
    with rig.serving(postgres) as cluster:
        world = World(cluster, size)
        with closing(interfaces.Interfaces(cluster)) as by, ExitStack() as stack:
            stalls = Stalls(cluster.server)
            stack.callback(stalls.stop)
            for name in (name for name in FEATURES if any(word in name for word in options.features or [""])):
                interface = "client"
                try:
                    for interface in (one for one in ways_of(world, by, name) if one in options.interfaces):
                        spans[name, interface] = use(world, by, name, interface, options.repeats)
                except Exception as error:
                    errors[name, interface] = error
    return errors | {
        key: (min(ended - began for began, ended in uses), max(stalls.longest(*one) for one in uses))
        for key, uses in spans.items()
    }


def report(store, usual, large, options):
    """Prints the table, and gives the flags."""
    rows, flags = {}, []
    for key in usual | large:
        (name, interface), pair = key, (usual.get(key), large.get(key))
        row, place = rows.setdefault(name, {"stall": 0}), f"{store}, {name}, {interface}"
        if not all(isinstance(one, tuple) for one in pair):
            row[interface] = "FAILED"
            flags += {f"{place}: failed: {one!r:.300}" for one in pair if isinstance(one, Exception)}
            continue
        (few, _), (many, _), stall = *pair, max(one[1] for one in pair)
        grows = many > few * MOST_GROWTH[name in LINEAR] and many - few > NOISE.get(interface, USUAL_NOISE)
        row[interface] = f"{number(few * 1000)} > {number(many * 1000)}" + " !" * grows
        row["stall"] = max(row["stall"], stall * 1000)
        if grows:
            flags.append(
                f"{place}: {many / few:.1f} times as long for {'ten times the' if name in LINEAR else 'one'} job"
            )
        if stall * 1000 > options.stall:
            flags.append(f"{place}: the server stood still for {stall * 1000:.0f} ms")
    print_table(
        [f"{store}: ms, usual > ten times", "Job", *options.interfaces, "Stall"],
        [
            [
                name,
                "10x" if name in LINEAR else "1x",
                *(row.get(one, "") for one in options.interfaces),
                f"{row['stall']:.0f}",
            ]
            for name, row in rows.items()
        ],
    )
    return flags


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.breadth", description=__doc__)
    parser.add_argument("features", nargs="*", metavar="WORD", help="only the features that have one in their name")
    parser.add_argument("--stores", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--interfaces", nargs="+", choices=interfaces.NAMES, default=interfaces.NAMES)
    parser.add_argument("--repeats", type=int, default=3, help="of a short use; the quickest counts")
    parser.add_argument("--stall", type=float, default=50, metavar="MS", help="the longest that is not flagged")
    options, flags = parser.parse_args(), []
    for store in options.stores:
        with ExitStack() as stack:
            postgres = stack.enter_context(Postgres(fsync=True)) if store == "postgresql" else None
            flags += report(store, measure(postgres, 1, options), measure(postgres, 10, options), options)
    print("", *flags or ["Nothing is flagged."], sep="\n")
    sys.exit(bool(flags))


if __name__ == "__main__":
    main()
