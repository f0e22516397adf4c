"""Answers what the server wants to know now, and keeps watches within the agent's policy."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from oncue.agent.attempts import secret_files
from oncue.agent.attempts.masking import Secrets
from oncue.agent.datasets import answer_conditions
from oncue.agent.errors import JobError
from oncue.agent.policy import Policy
from oncue.agent.threads import in_thread
from oncue.agent.watching.watches import Watches
from oncue.v1.agent_service_pb2 import Answer, Question
from oncue.v1.reading_pb2 import Reading

log = logging.getLogger(__name__)


def refusal(policy: Policy) -> Reading | None:
    """The reading that stands for a watch that this agent must not read."""
    try:
        policy.require_any_work("watches")
    except JobError as error:
        return Reading(error=str(error))
    return None


class Questions:
    def __init__(self, policy: Policy, watches: Watches, send: Callable[[Answer], Awaitable[None]]) -> None:
        self._policy = policy
        self._watches = watches
        self._send = send
        self._open: dict[str, asyncio.Task[None]] = {}

    def ask(self, question: Question) -> None:
        if question.id not in self._open:
            self._open[question.id] = asyncio.create_task(self._reply(question))

    def clear(self) -> None:
        for task in self._open.values():
            task.cancel()

    async def _reply(self, question: Question) -> None:
        secrets = Secrets([*question.probe.secrets, *question.condition.job.secrets])
        try:
            if question.condition.job.env_files:
                await secret_files.fill_in(question.condition.job, self._policy)
                secrets = Secrets(question.condition.job.secrets)
            answer = await self._answer(question)
        except JobError as error:
            answer = Answer(error=secrets.mask(str(error)))
        except Exception as error:
            answer = Answer(error=secrets.mask(f"a fault in the agent: {error!r}"))
            log.error("A question met %s", answer.error)
        answer.id = question.id
        await self._send(answer)
        del self._open[question.id]

    async def _answer(self, question: Question) -> Answer:
        match question.WhichOneof("about"):
            case "scripts_in":
                return Answer(scripts=await in_thread(partial(self._policy.scripts, question.scripts_in)))
            case "probe":
                return Answer(reading=refusal(self._policy) or await self._watches.probe(question.probe))
            case "condition":
                return await answer_conditions(question.condition, self._policy)
            case _:
                raise JobError("this agent does not know that kind of question; it may need an upgrade")
