"""Reads sources as an agent does, with no server."""

import asyncio
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

from oncue.agent.watching.sources.reader import Reader
from oncue.taskfile import from_data
from oncue.v1.connection_pb2 import Connection
from oncue.v1.job_pb2 import WatchJob
from oncue.v1.source_pb2 import Watch
from tests.support.rig import Rig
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
    source = "folder: /in" if first.HasField("listing") else "program: x"
    now = datetime.now(UTC).replace(tzinfo=None) + timedelta(seconds=2)  # after the files of the first were made
    rig = Rig(f"tasks: {{job: {{run: x, triggers: [{{watch: {{{source}}}}}]}}}}", now=now.isoformat())
    fired = []
    for reading in (first, *readings):
        assert not reading.error, reading.error
        rig.report("job", reading)
        assert rig.trigger("job").watch.error == reading.doubt
        fired.append(bool(rig.running))
        rig.wait(0, finishing=True)
    return fired[1:]


def fires(stored, reading):
    """Whether the engine fires for a reading after having stored another."""
    return firings(stored, reading)[0]


def files(reading):
    assert reading.HasField("listing"), reading.error
    return dict(reading.listing.files)
