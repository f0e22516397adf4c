"""Runs that belong to no task. Each carries its own command, and shares a nameless task with others of its kind."""

from base64 import b64decode, b64encode
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from oncue.server.definitions import capabilities, one_off
from oncue.server.engine.apply import new_task
from oncue.server.engine.state import State, Task
from oncue.v1 import task_pb2


class OneOff(NamedTuple):
    job: str  # as runs hold it: a Task message in base64
    kind: tuple[str, ...]  # what decides who may run it


@lru_cache(256)
def read(job: str) -> OneOff:
    """Runs of the same command get one copy of it, since a million may be waiting."""
    message = message_of(job)
    action, app = message.WhichOneof("action") or "", message.call.partition(":")[0]
    fleet = ""
    if message.agents or message.HasField("each"):
        fleet = task_pb2.Task(agents=message.agents, each=message.each).SerializeToString(deterministic=True).hex()
    return OneOff(job, (message.queue, action, app, fleet, " ".join(sorted(capabilities.required_by(message)))))


def written(message: task_pb2.Task) -> str:
    return read(b64encode(message.SerializeToString()).decode()).job


def message_of(job: str) -> task_pb2.Task:
    return task_pb2.Task.FromString(b64decode(job))


def task_of(state: State, job: str, project: str, run_as: str) -> Task:
    key = (*read(job).kind, project, run_as)
    task = state.one_offs.get(key)
    if task is None:
        definition = one_off(state.catalog, message_of(job), project=project, run_as=run_as)
        task = state.one_offs[key] = new_task(state, replace(definition, body=b"", title="", overlap="allow"))
    return task
