"""Conditions and item updates. SQLAlchemy is slow to import, so they are loaded on first use, off the event loop."""

from importlib import import_module

from oncue.agent.attempts.attempt import Attempt
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.errors import JobError
from oncue.agent.policy import Policy
from oncue.agent.threads import in_thread
from oncue.client.version import how_to_install
from oncue.v1.agent_service_pb2 import Answer
from oncue.v1.job_pb2 import ConditionJob


async def answer_conditions(question: ConditionJob, policy: Policy) -> Answer:
    policy.require_any_work("conditions")
    await _load(".conditions")
    from oncue.agent.datasets.conditions import read_conditions

    return await read_conditions(Prepared(question.job, policy), question.conditions, question.due_micros)


async def run_update(attempt: Attempt) -> object:
    attempt.job.policy.require_any_work("item updates")
    await _load(".updates")
    from oncue.agent.datasets.updates import UpdateRun

    return await UpdateRun(attempt).run()


async def _load(module: str) -> None:
    try:
        await in_thread(lambda: import_module(module, __name__))
    except ModuleNotFoundError as error:
        raise JobError(f"conditions and updates need an extra on the agent: {how_to_install('sql')}") from error
