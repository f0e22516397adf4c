"""Reads sources as an agent does, with no server."""

import asyncio
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from oncue.agent.watching.sources.reader import Reader
from oncue.server.engine.memory import Seen
from oncue.server.engine.watches.readings import compare
from oncue.taskfile import from_data
from oncue.v1.connection_pb2 import Connection
from oncue.v1.job_pb2 import WatchJob
from oncue.v1.source_pb2 import Watch
from tests.support.supervisors import supervised


def job(connection=None, id="watch", **watch):
    """From the keys of a task file."""
    secrets = [connection[key] for key in ("password", "bearer") if key in (connection or {})]
    connection = from_data(Connection, connection) if connection else None
    return WatchJob(id=id, watch=from_data(Watch, watch), connection=connection, secrets=secrets)


def reader(connection=None, **watch):
    """A function that gives one watch's next reading."""
    one = Reader(job(connection, **watch), probing=False, on_idle=lambda: None)

    async def read():
        async with supervised() if "program" in watch else nullcontext():
            return await one.read()

    return lambda: asyncio.run(read())


def read(connection=None, **watch):
    return reader(connection, **watch)()


def value(reading):
    """An integer, a datetime, or None for an empty source."""
    assert not reading.error, reading.error
    if reading.value.HasField("time_micros"):
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=reading.value.time_micros)
    return reading.value.number if reading.value.HasField("number") else None


def firings(first, *readings):
    """Whether the engine fires for each reading after the first."""
    trigger = SimpleNamespace(definition=SimpleNamespace(watch=SimpleNamespace(message=Watch())), seen=Seen())
    fired = []
    for reading in (first, *readings):
        assert not reading.error
        comparison = compare(trigger, reading)
        trigger.seen = comparison.seen
        fired.append(comparison.fires)
    return fired[1:]


def fires(stored, reading):
    """Whether the engine fires for a reading after having stored another."""
    return firings(stored, reading)[0]


def files(reading):
    assert reading.HasField("listing"), reading.error
    return dict(reading.listing.files)
