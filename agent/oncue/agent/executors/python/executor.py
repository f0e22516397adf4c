"""Attempts that are Python functions."""

import marshal
from collections.abc import Sequence
from functools import lru_cache

from oncue.agent.attempts import results
from oncue.agent.attempts.attempt import COMPLETED, FAILED, Attempt
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.errors import JobError
from oncue.agent.executors.base import SupervisedExecutor
from oncue.agent.executors.python.modules import list_async_functions
from oncue.agent.executors.python.pool import Pool
from oncue.agent.process.client import Supervisor
from oncue.agent.process.protocol import Exit
from oncue.agent.process.system import describe_exit

_JOBS_KEPT = 4096
# A result that is this short is within every limit, and need not be parsed.
_SHORT_RESULT = 64


class PythonExecutor(SupervisedExecutor):
    """Each plain function has a worker to itself while it runs, and async ones share one.

    Jobs with different secrets never share a worker, where a thread that one left could print into another's run.
    """

    def __init__(self, modules: Sequence[str], slots: int, *, one_worker: bool = False) -> None:
        """Raises AgentError if a module cannot be imported. With `one_worker`, every function shares one process."""
        self._modules, self._slots, self._one_worker = modules, slots, one_worker
        self._async_calls = list_async_functions(modules)
        self._pools: dict[tuple[bool, frozenset[bytes]], Pool] = {}
        self._pool_of: dict[Attempt, Pool] = {}
        self._route = lru_cache(_JOBS_KEPT)(self._find_route)

    def start(self, attempt: Attempt) -> None:
        pool, facts = self._route(attempt.job)
        more, access = attempt.input_variables(), attempt.host.access
        attempt.call(pool.name, (facts, attempt.params, attempt.facts(), more, access, attempt.lease.credential))
        self.attach(attempt)
        self._pool_of[attempt] = pool
        pool.add(attempt)

    def exited(self, attempt: Attempt, exit: Exit) -> None:
        if pool := self._pool_of.pop(attempt, None):
            pool.discard(attempt, exit.wall_micros)
        if exit.reply is None:
            cause = "ended" if exit.code is None else describe_exit(exit.code)
            return attempt.finish(FAILED, f"its worker process {cause} before the function returned")
        reason, result, attempt.no_retry = exit.reply
        if reason:
            return attempt.finish(FAILED, reason)
        if result and (attempt.job.secrets.needles or len(result) > _SHORT_RESULT):
            attempt.no_retry = True  # If the result is refused, the work has been done all the same.
            result = results.from_json(result, attempt.job.secrets)
        return attempt.finish(COMPLETED, result=result)

    def _find_route(self, job: Prepared) -> tuple[Pool, bytes]:
        """Its pool, and the JobFacts for a worker."""
        job.policy.require_any_work("functions")
        if job.user or job.cwd:
            raise JobError("a function runs in a worker of the agent, so it cannot have a user or cwd of its own")
        call = job.job.call
        if (module := call.partition(":")[0]) not in self._modules:
            raise JobError(f"this agent was not started with --app {module}")
        shared, needles = self._one_worker or call in self._async_calls, frozenset(job.secrets.needles)
        key = shared, frozenset() if self._one_worker else needles
        if key not in self._pools:
            self._pools[key] = Pool(Supervisor.current(), self._modules, shared=shared, on_grow=self._make_room)
        pool = self._pools[key]
        pool.stays = self._one_worker
        if needles:
            pool.needles += needles.difference(pool.needles)
        return pool, marshal.dumps((call, job.params, job.variables(), job.env, job.may_start))

    def _make_room(self) -> None:
        """Idle workers of other pools give way, so that there are not many more workers than slots."""
        if sum(pool.size for pool in self._pools.values()) > self._slots:
            for pool in self._pools.values():
                pool.shrink()
