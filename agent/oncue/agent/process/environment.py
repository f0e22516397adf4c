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


def run_variables(run_id: int, attempt: int, trigger: str, due_at: str) -> dict[str, str]:
    return {
        "ONCUE_RUN_ID": str(run_id),
        "ONCUE_ATTEMPT": str(attempt),
        "ONCUE_TRIGGER": trigger,
        "ONCUE_DUE_AT": due_at,
    }


def access_variables(template: dict[str, str], run_id: int, credential: str) -> dict[str, str]:
    """With these a client acts as an attempt. The template's ONCUE_TOKEN has a {} for each of the other two."""
    if not (template and credential):
        return {}
    return {**template, "ONCUE_TOKEN": template["ONCUE_TOKEN"].format(run_id, credential)}
