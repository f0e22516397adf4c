"""Sees one attempt's Job through, from its creation to the attempt's report."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from oncue.agent import clock
from oncue.agent.attempts.attempt import FAILED, LOST, Attempt
from oncue.agent.errors import JobError
from oncue.agent.executors import images
from oncue.agent.executors.command import finish_exit
from oncue.agent.executors.kubernetes import manifests
from oncue.agent.executors.kubernetes.cluster import Cluster, ClusterError, Object
from oncue.agent.executors.kubernetes.logs import Log, Position
from oncue.agent.executors.kubernetes.pods import PULL_FAILURES, SLOW_CACHE, START_FAILURES, Pod

MIN_PAUSE, MAX_PAUSE = 0.1, 2.0  # Seconds between looks at the pod. They lengthen while nothing happens.
PULL_PATIENCE = 300  # Seconds for which an image may fail to be pulled.
LOG_END_SECONDS = 5
LOG_TRIES = 3


class JobRun:
    """The attempt ends only when its command can no longer be running, since the next may start at once."""

    def __init__(self, cluster: Cluster, attempt: Attempt, job: Object, secret: Object | None = None) -> None:
        """With a `secret`, both are still to be created."""
        self._cluster, self._attempt, self._job, self._secret = cluster, attempt, job, secret
        self.name: str = job["metadata"]["name"]
        notes = job["metadata"]["annotations"]
        self._started_at = float(notes[manifests.STARTED_AT])
        self._pod_uid: str = notes.get(manifests.CHOSEN_POD, "")
        self._saved = Position.parse(notes.get(manifests.LOG_POSITION, ""))
        self._log = Log(cluster, attempt, self._saved)
        self._copying: asyncio.Task[None] | None = None
        self._log_problem = ""
        self._pull_failed_at = 0.0
        self._pause = MIN_PAUSE
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._pause = MIN_PAUSE
        self._woken.set()

    async def run(self) -> None:
        attempt = self._attempt
        try:
            while not attempt.is_finished:
                self._woken.clear()
                try:
                    attempt.tell_delay(await self._step())
                except ClusterError as error:
                    attempt.tell_delay(f"for Kubernetes: {error}")
                self._check_timeout()
                if attempt.ending and not self._pod_uid:  # No pod has been let through its gate.
                    attempt.finish(FAILED)
                if not attempt.is_finished:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._woken.wait(), self._pause)
                    self._pause = min(self._pause * 1.3, MAX_PAUSE)
        finally:
            attempt.tell_delay("")
            if self._copying:
                self._copying.cancel()

    async def _step(self) -> str:
        """Returns what the attempt waits for, if that is not its command."""
        attempt = self._attempt
        if self._secret:
            await self._create(self._secret)
            return ""
        pods = [Pod(pod) for pod in await self._cluster.find("Pod", labels={manifests.JOB_LABEL: self.name})]
        if not self._pod_uid and (first := next((pod for pod in pods if not pod.is_deleted), None)):
            await self._annotate(manifests.CHOSEN_POD, first.uid)
            self._pod_uid = first.uid
        if not self._pod_uid:
            return await self._why_no_pod()
        pod = next((pod for pod in pods if pod.uid == self._pod_uid), None)
        if pod and pod.has_ended:
            await self._finish(pod)
            return ""
        self._check_timeout()
        # A pod goes when its node has ended it, or when an admin has vouched for that by force.
        if pod is None or time.time() > (pod.ended_by or float("inf")):
            await self._end_of_copying()
            attempt.finish(LOST, "its pod's node went silent until its deadline" if pod else "its pod was deleted")
            return ""
        await self._steer(pod)
        return (self._log_problem and f"for its output: {self._log_problem}") or pod.delay()

    async def _create(self, secret: Object) -> None:
        """The Job comes first, so that it owns the Secret and neither can be left without the other."""
        try:
            job = await self._cluster.create(self._job)
            if {"name": manifests.GATE} not in job["spec"]["template"]["spec"].get("schedulingGates", ()):
                raise ClusterError("it has no scheduling gates, which came with Kubernetes 1.27", 400)
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job["metadata"]["uid"]}
            secret["metadata"]["ownerReferences"] = [owner]
            await self._cluster.create(secret)
        except ClusterError as error:
            if not error.is_refusal:
                raise
            self._attempt.finish(FAILED, f"Kubernetes refused its Job: {error}")
        self._secret = None

    async def _why_no_pod(self) -> str:
        job = await self._cluster.get("Job", self.name)
        if job is None or any(each["type"] == "Failed" for each in job.get("status", {}).get("conditions", ())):
            self._check_timeout()
            self._attempt.finish(FAILED, "its Job was deleted or failed before it had a pod")
            return ""
        events = await self._cluster.find("Event", fields={"involvedObject.name": self.name, "reason": "FailedCreate"})
        return "for Kubernetes to make its pod" + (f": {events[-1]['message']}" if events else "")

    async def _steer(self, pod: Pod) -> None:
        attempt = self._attempt
        reason, message = pod.waiting()
        if reason in PULL_FAILURES:
            self._pull_failed_at = self._pull_failed_at or time.monotonic()
        if (reason in START_FAILURES and SLOW_CACHE not in message) or (
            reason in PULL_FAILURES and time.monotonic() > self._pull_failed_at + PULL_PATIENCE
        ):
            attempt.stop(FAILED, f"its pod cannot start: {message or reason}")
        if pod.has_started and (not self._copying or self._copying.done()):
            self._copying = asyncio.create_task(self._follow_log(pod))
        if attempt.ending and not pod.is_deleted:
            await self._cluster.delete("Pod", pod.name)
        elif pod.is_gated and not attempt.ending:
            opened = {"schedulingGates": [{"$patch": "delete", "name": manifests.GATE}]}
            await self._cluster.patch("Pod", pod.name, {"metadata": {"uid": pod.uid}, "spec": opened})
        elif (position := self._log.stored_position()) and position != self._saved:
            await self._annotate(manifests.LOG_POSITION, str(position))
            self._saved = position

    async def _follow_log(self, pod: Pod) -> None:
        self._log_problem = ""
        try:
            await self._log.copy(pod, follow=True)
        except ClusterError as error:
            self._log_problem = str(error) if error.status == 403 else ""
            await asyncio.sleep(MAX_PAUSE)
        else:
            self.wake()  # Most likely the command has ended.
            await asyncio.sleep(MIN_PAUSE)

    async def _end_of_copying(self) -> None:
        if self._copying:
            await asyncio.wait([self._copying], timeout=LOG_END_SECONDS)
            self._copying.cancel()

    async def _finish(self, pod: Pod) -> None:
        attempt, code = self._attempt, pod.terminated.get("exitCode")
        await self._end_of_copying()
        for tries_left in reversed(range(LOG_TRIES if pod.has_started else 0)):
            try:
                await self._log.copy(pod, follow=False)
                break
            except ClusterError as error:
                if pod.is_deleted:
                    break
                if not tries_left:
                    attempt.write(f"\n[oncue: the rest of the output could not be fetched: {error}]\n".encode())
                await asyncio.sleep(MAX_PAUSE * tries_left)
        if interruption := pod.interruption():
            self._check_timeout()
            return attempt.finish(FAILED, interruption, code)
        assert code is not None
        attempt.ending = None  # It ended by itself before a stop reached it.
        reason = f"its pod was {images.out_of_memory(attempt)}" if pod.terminated.get("reason") == "OOMKilled" else ""
        return finish_exit(attempt, code, partial(_result, pod), reason)

    def _check_timeout(self) -> None:
        attempt = self._attempt
        if attempt.job.timeout and time.time() > self._started_at + attempt.job.timeout / clock.SECOND:
            attempt.time_out()

    async def _annotate(self, key: str, value: str) -> None:
        await self._cluster.patch("Job", self.name, {"metadata": {"annotations": {key: value}}})


def _result(pod: Pod) -> bytes:
    if len(result := str(pod.terminated.get("message", "")).encode()) >= pod.max_result:
        raise JobError(f"ONCUE_RESULT must be under {pod.max_result:,} bytes on Kubernetes, which cuts off the rest")
    return result
