"""The server as a whole."""

import asyncio
from collections.abc import AsyncIterator
from importlib.metadata import version

from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations.registry import operation
from oncue.server.errors import StartError, Unavailable
from oncue.server.runtime.core import Core
from oncue.server.store import backup
from oncue.server.store.errors import StoreError
from oncue.v1 import server_service_pb2 as pb

PART_BYTES = 1 << 20


@operation("GetServer")
async def get_server(core: Core, caller: Caller, request: pb.GetServerRequest) -> pb.ServerInfo:
    caller.require_anywhere(VIEWER)
    info = pb.ServerInfo(
        version=version("oncue"), timezone=core.store.timezone, ca_certificate=core.access.keyring.ca_certificate
    )
    info.now.GetCurrentTime()
    return info


@operation("Backup")
async def stream_backup(core: Core, caller: Caller, request: pb.BackupRequest) -> AsyncIterator[pb.BackupPart]:
    caller.require_admin()
    core.advance()
    core.audit(caller, "", "backup", "")  # if the store is failing, this is written once it works again
    await core.sync()
    try:
        file = await asyncio.to_thread(backup.snapshot, core.store)
    except (StoreError, StartError, OSError) as error:
        raise Unavailable(
            f"the backup could not be made in the server's data folder or its temporary folder: {error}"
        ) from None
    with file:
        while data := await asyncio.to_thread(file.read, PART_BYTES):
            yield pb.BackupPart(data=data)
