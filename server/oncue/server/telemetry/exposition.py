"""The text of the series that are read from the engine at each scrape."""

import asyncio
from collections.abc import Iterator
from itertools import chain

FAMILIES = {
    "leader": "1 on the leader, 0 on a standby.",
    "accepting": "1 while this server takes new work.",
    "runs_finished_total": "Runs that reached a final status.",
    "queue_runs": "Unfinished runs.",
    "queue_oldest_wait_seconds": "How long the oldest run whose time has come has waited.",
    "queue_open": "0 if the queue is paused or disabled.",
    "queue_agents": "Agents that take work from the queue.",
    "limit_runs": "Running and ready runs that use the limit.",
    "agents": "Agents that the server knows.",
    "agent_slots": "Slots of the agents that take work.",
    "task_last_success_timestamp_seconds": "When the task last completed.",
    "task_failing": "1 for each task whose last execution failed or was lost.",
    "task_fires_itself": "1 while its runs seem to fire the event that starts them; otherwise absent.",
    "task_awaiting_approval": "For each task with `approval`: its runs that await one.",
    "task_late": "For each task with `expect`: 1 while it is late.",
    "watch_failing": "1 if the last reading was an error.",
    "watch_assigned": "0 if no agent reads the watch.",
    "watch_last_read_timestamp_seconds": "When the watch was last read.",
}


class Page:
    """The series that have labels of the user's. The client library would hold the loop 1 s for 100,000 of them."""

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {name: [] for name in FAMILIES}
        self._encoded: dict[str, list[bytes]] = {name: [] for name in FAMILIES}

    def add(self, name: str, labels: str, value: float) -> None:
        self._lines[name].append(f"oncue_{name}{{{labels}}} {+value}\n" if labels else f"oncue_{name} {+value}\n")

    async def pause(self) -> None:
        self._encode()
        await asyncio.sleep(0)

    def _encode(self) -> None:
        for name, lines in self._lines.items():
            self._encoded[name].append("".join(lines).encode(errors="replace"))
            lines.clear()

    def parts(self) -> Iterator[bytes]:
        self._encode()
        for name, description in FAMILIES.items():
            kind = "counter" if name.endswith("_total") else "gauge"
            heading = f"# HELP oncue_{name} {description}\n# TYPE oncue_{name} {kind}\n"
            yield from chain([heading.encode()], self._encoded[name])


def label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'
