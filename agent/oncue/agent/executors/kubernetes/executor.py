"""Makes a Job for each attempt. All that is known of one is in the cluster, so any later agent can take it up."""

import asyncio
import logging
import secrets
from base64 import b64decode
from pathlib import Path
from typing import Any

from oncue.agent.attempts.attempt import Attempt
from oncue.agent.errors import AgentError
from oncue.agent.executors.base import Executor
from oncue.agent.executors.kubernetes import manifests
from oncue.agent.executors.kubernetes.cluster import Cluster, ClusterError
from oncue.agent.executors.kubernetes.job import MAX_PAUSE, JobRun
from oncue.v1.agent_service_pb2 import Lease

log = logging.getLogger(__name__)

SWEEP_SECONDS = 60
CLOSE_SECONDS = 5


class KubernetesExecutor(Executor):
    def __init__(self, template: Path | None, agent_id: str) -> None:
        self._template = manifests.read_template(template)
        self._cluster = Cluster(self._template["metadata"].pop("namespace"))
        self._agent_id = agent_id
        self._runs: dict[int, JobRun] = {}  # by token, until the server has the report
        self._tasks: dict[asyncio.Task[None], Attempt] = {}
        self._sweeper: asyncio.Task[None] | None = None

    def start(self, attempt: Attempt) -> None:
        name = f"oncue-{attempt.lease.run_id}-{attempt.lease.attempt}-{secrets.token_hex(4)}"
        job, secret = manifests.build(attempt, name, self._agent_id, self._template)
        self._follow(attempt, JobRun(self._cluster, attempt, job, secret))

    def attach(self, attempt: Attempt) -> None:
        self._follow(attempt, JobRun(self._cluster, attempt, attempt.state))

    def stop(self, attempt: Attempt) -> None:
        self._runs[attempt.token].wake()

    async def survivors(self) -> list[tuple[Lease, Any]]:
        """The agent must not connect without them: the server would take their attempts for lost, and repeat them."""
        while True:
            try:
                jobs = await self._cluster.find("Job", labels={manifests.AGENT_LABEL: self._agent_id})
                found = [(await self._cluster.get("Secret", job["metadata"]["name"]), job) for job in jobs]
            except ClusterError as error:
                if error.is_refusal or error.status == 401:
                    raise AgentError(f"Kubernetes refuses this agent: {error}") from None
                log.warning("Waiting for Kubernetes: %s", error)
                await asyncio.sleep(MAX_PAUSE)
                continue
            # A Job that has no secret yet has run nothing, and is swept away.
            return [(Lease.FromString(b64decode(s["data"][manifests.LEASE_KEY])), job) for s, job in found if s]

    async def recover(self) -> None:
        self._sweeper = asyncio.create_task(self._sweep())

    async def close(self) -> None:
        """Waits for the Jobs of finished attempts to be deleted, and leaves the others running."""
        if finished := [task for task, attempt in self._tasks.items() if attempt.is_finished]:
            await asyncio.wait(finished, timeout=CLOSE_SECONDS)

    def _follow(self, attempt: Attempt, run: JobRun) -> None:
        attempt.supervised = True
        self._runs[attempt.token] = run
        task = asyncio.create_task(self._see_through(attempt, run))
        self._tasks[task] = attempt
        task.add_done_callback(self._tasks.pop)

    async def _see_through(self, attempt: Attempt, run: JobRun) -> None:
        while not attempt.is_finished:
            try:
                await run.run()
            except Exception as error:  # To fail the attempt instead would let another start beside its pod.
                log.exception("A fault in the agent, while following Job %s", run.name)
                attempt.tell_delay(f"for its agent to get past a fault: {error!r}")
                await asyncio.sleep(SWEEP_SECONDS)
        # If this agent dies first, the next can still learn the outcome from the Job.
        while attempt.token in attempt.host.live or attempt.token in attempt.host.reports.held:
            await asyncio.sleep(0.1)
        del self._runs[attempt.token]
        await self._delete(run.name)

    async def _sweep(self) -> None:
        """Deletes the Jobs that an earlier agent had begun to make or had reported, or whose deletion failed."""
        while True:
            try:
                for job in await self._cluster.find("Job", labels={manifests.AGENT_LABEL: self._agent_id}):
                    if all(job["metadata"]["name"] != run.name for run in self._runs.values()):
                        await self._delete(job["metadata"]["name"])
            except ClusterError as error:
                log.warning("Cannot list this agent's Jobs: %s", error)
            await asyncio.sleep(SWEEP_SECONDS)

    async def _delete(self, name: str) -> None:
        try:
            await self._cluster.delete("Job", name)
        except ClusterError as error:
            log.warning("Cannot delete Job %s yet: %s", name, error)
