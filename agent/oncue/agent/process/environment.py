"""The environment that processes start from."""

import os

# The other ONCUE_ variables hold credentials, or belong to a run that started this agent.
_PASSED_ON = {b"ONCUE_SERVER", b"ONCUE_DATA_DIR"}


def inherited() -> dict[bytes, bytes]:
    """The agent's environment without what is oncue's own."""
    return {
        name: value
        for name, value in os.environb.items()
        if name in _PASSED_ON or not name.startswith((b"ONCUE_", b"GRPC_ENABLE_FORK_SUPPORT"))
    }
