"""Conditions and item updates. SQLAlchemy is slow to import, so they are loaded on first use, off the event loop."""

from importlib import import_module

from oncue.agent.attempts.attempt import Attempt
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.policy import Policy
from oncue.agent.threads import in_thread
from oncue.v1.agent_service_pb2 import Answer
from oncue.v1.job_pb2 import ConditionJob


async def answer_conditions(question: ConditionJob, policy: Policy) -> Answer:
    policy.require_any_work("conditions")
    await in_thread(lambda: import_module(".conditions", __name__))
    from oncue.agent.datasets.conditions import read_conditions

    return await read_conditions(Prepared(question.job, policy), question.conditions, question.due_micros)


async def run_update(attempt: Attempt) -> object:
    attempt.job.policy.require_any_work("item updates")
    await in_thread(lambda: import_module(".updates", __name__))
    from oncue.agent.datasets.updates import UpdateRun

    return await UpdateRun(attempt).run()
