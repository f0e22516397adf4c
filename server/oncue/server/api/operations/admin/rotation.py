"""Replacing the key and the certificate authority while serving.

Each takes effect in one commit. The key file holds the new key before that and keeps the old one after, so a server
that is killed at any step finds the key that its store needs.
"""

import asyncio
import time

from oncue.server.access import Caller
from oncue.server.access.crypto.key import Key, add_key, read_keys
from oncue.server.api.operations.registry import operation
from oncue.server.errors import StartError, WrongState
from oncue.server.runtime.core import Core
from oncue.server.store import standbys
from oncue.v1 import agent_service_pb2
from oncue.v1 import server_service_pb2 as pb

# A standby looks at its key file twice a second.
STANDBY_WAIT_SECONDS = 3


@operation("RotateKey")
async def rotate_key(core: Core, caller: Caller, request: pb.RotateKeyRequest) -> pb.RotateKeyResponse:
    caller.require_admin()
    access, keyring = core.access, core.access.keyring
    async with access.rotating:
        core.begin()
        try:
            key = await asyncio.to_thread(_next_key, core)
        except StartError as error:
            raise WrongState(str(error)) from None
        await _wait_for_standbys(core, key)
        with core.command():
            count = access.reseal(core.changes, key)
            keyring.use_key(core.changes, key, access.admin_token_id)
            core.audit(caller, "", "rotate key", f"secrets sealed again: {count:,}")
    await core.commit()
    return pb.RotateKeyResponse(secrets=count, key_file=str(keyring.key_path))


def _next_key(core: Core) -> Key:
    """The first key of the file if that has never been used: an operator or an earlier try has put it there."""
    keyring = core.access.keyring
    keys = read_keys(keyring.key_path, create=False)
    if keyring.key.check not in (key.check for key in keys):
        raise StartError(f"{keyring.key_path} no longer has the key in use; keep that on a line below the new one")
    return add_key(keyring.key_path) if keys[0].check in (keyring.key.check, *keyring.retired) else keys[0]


async def _wait_for_standbys(core: Core, key: Key) -> None:
    """A standby without the new key could not take over."""
    deadline = time.monotonic() + STANDBY_WAIT_SECONDS
    while lacking := await core.read(lambda connection: standbys.lacking_key(connection, key.check)):
        if time.monotonic() > deadline:
            raise WrongState(
                f"nothing is changed yet, because the standby on {', '.join(lacking)} lacks the new key: "
                f"copy {core.access.keyring.key_path} from the leader over its key file, then rotate again"
            )
        await asyncio.sleep(0.1)


@operation("RotateCa")
async def rotate_ca(core: Core, caller: Caller, request: pb.RotateCaRequest) -> pb.RotateCaResponse:
    caller.require_admin()
    # Once it is in a commit the rest must follow, even if the caller hangs up.
    return await asyncio.shield(_rotate_ca(core, caller))


async def _rotate_ca(core: Core, caller: Caller) -> pb.RotateCaResponse:
    access, keyring = core.access, core.access.keyring
    async with access.rotating:
        successor = keyring.authority.successor()
        with core.command():
            keyring.store_authority(core.changes, successor)
            core.audit(caller, "", "rotate CA", successor.fingerprint)
        # An agent stops trusting the old authority when it hears of the new, so that must be stored first.
        await core.commit()
        keyring.authority = successor
    access.write_admin_token()
    for session in core.sessions.open.values():
        session.send(agent_service_pb2.ServerMessage(ca_fingerprint=keyring.fingerprint))
    return pb.RotateCaResponse(fingerprint=successor.fingerprint)
