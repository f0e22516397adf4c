"""The environment that processes start from."""

import os

# The other ONCUE_ variables hold credentials, or belong to a run that started this agent.
_PASSED_ON = {"ONCUE_SERVER", "ONCUE_DATA_DIR"}


def inherited() -> dict[bytes, bytes]:
    """The agent's environment without what is oncue's own."""
    return {
        os.fsencode(name): os.fsencode(value)
        for name, value in os.environ.items()
        if name in _PASSED_ON or not name.startswith(("ONCUE_", "GRPC_ENABLE_FORK_SUPPORT"))
    }
