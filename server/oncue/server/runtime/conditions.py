"""Has an agent read a schedule's `if`."""

import asyncio
import contextlib
import random

from oncue.server.engine.persistence.saving import Batch
from oncue.server.engine.queues import requirements
from oncue.server.engine.state import Agent, Requirements, State, Trigger
from oncue.server.engine.triggers import scheduled
from oncue.server.errors import OverLimit, Unavailable
from oncue.server.runtime import job_specs
from oncue.server.runtime.core import Core
from oncue.server.schedules import show_span
from oncue.server.times import SECOND
from oncue.v1 import agent_service_pb2 as pb

DEFAULT_TIMEOUT = 30 * SECOND
# An agent says more exactly what took too long, so it gets the time to say so first.
GRACE = 5 * SECOND
RETRY_SECONDS = 0.2


def start_checks(core: Core, batch: Batch) -> None:
    for trigger in batch.checks:
        core.start_background(_check(core, trigger))


async def _check(core: Core, trigger: Trigger) -> None:
    answer = await _ask(core, trigger)
    with core.command(new_work=False) as state:
        scheduled.answered(state, trigger, answer)


async def _ask(core: Core, trigger: Trigger) -> pb.Answer:
    state = core.state
    limit = sum(entry.timeout.ToMicroseconds() or DEFAULT_TIMEOUT for entry in trigger.definition.conditions)
    deadline = core.advance().served + limit
    while state.served < deadline and trigger in trigger.task.triggers:
        if agent := _reader(state, trigger):
            try:
                job = job_specs.condition_job(state, core.access, trigger, trigger.schedule.checks[0][0])
                with contextlib.suppress(Unavailable):
                    return await core.sessions.ask(agent, pb.Question(condition=job), (limit + GRACE) / SECOND)
            except OverLimit as error:
                return pb.Answer(error=str(error))
            except TimeoutError:
                return pb.Answer(error=f"agent {agent.name} gave no answer in {show_span(limit)}")
        await asyncio.sleep(RETRY_SECONDS)
    queue = state.queues[trigger.task.definition.queue]
    reason = f"no agent of queue {queue.definition.name} could read it in {show_span(limit)}"
    if queue.agents and not _reader(state, trigger):
        reason += f"; it waited {requirements.explain(state, queue, _required(trigger))}"
    return pb.Answer(error=reason)


def _required(trigger: Trigger) -> Requirements:
    task = trigger.task.definition
    return Requirements("if", "", task.user, trigger.definition.requires, task.agents)


def _reader(state: State, trigger: Trigger) -> Agent | None:
    definition = trigger.task.definition
    required = _required(trigger)
    fit = [
        agent
        for agent in state.queues[definition.queue].agents
        if agent.available and requirements.meets(agent, required)
    ]
    return random.choice(fit) if fit else None
