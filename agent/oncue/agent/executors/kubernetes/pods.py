"""What a pod's status says about its attempt."""

from datetime import datetime

from oncue.agent.executors.kubernetes.cluster import Object
from oncue.agent.executors.kubernetes.manifests import GATE

PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")
START_FAILURES = ("ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError")
SLOW_CACHE = "failed to sync"  # The kubelet waits only a second for a secret, reports an error, and tries again.
CLOCK_SLACK = 30  # Seconds by which a node's clock and timers may be off.


class Pod:
    def __init__(self, pod: Object) -> None:
        self._metadata, self._spec, self._status = pod["metadata"], pod["spec"], pod.get("status", {})
        self.name: str = self._metadata["name"]
        self.uid: str = self._metadata["uid"]
        self.container: str = self._spec["containers"][0]["name"]
        states = {each["name"]: each.get("state", {}) for each in self._status.get("containerStatuses", ())}
        self._state: Object = states.get(self.container, {})
        self.terminated: Object = self._state.get("terminated", {})
        self.is_gated = {"name": GATE} in self._spec.get("schedulingGates", ())
        self.is_deleted = "deletionTimestamp" in self._metadata
        self.has_started = "running" in self._state or bool(self.terminated)
        self.has_ended = bool(self.terminated) or self._status.get("phase") in ("Succeeded", "Failed")

    @property
    def max_result(self) -> int:
        """The kubelet cuts a termination message at 4 KiB, and those of a whole pod at 12 KiB."""
        return min(4096, 12 * 1024 // len([*self._spec["containers"], *self._spec.get("initContainers", ())]))

    @property
    def ended_by(self) -> float | None:
        """When its node will have ended it, even if that is cut off. None if it has no deadline."""
        start = self._status.get("startTime") or self._metadata.get("deletionTimestamp")
        if not start or not (seconds := self._spec.get("activeDeadlineSeconds")):
            return None
        return _seconds(start) + int(seconds + self._spec["terminationGracePeriodSeconds"]) + CLOCK_SLACK

    def waiting(self) -> tuple[str, str]:
        """Why its container has not started: Kubernetes' word for that, and its message."""
        states = [each.get("state", {}) for each in self._status.get("initContainerStatuses", ())]
        for state in (*states, self._state):
            if (waiting := state.get("waiting", {})).get("reason") not in (None, "PodInitializing"):
                return waiting["reason"], waiting.get("message", "")
        return "", ""

    def delay(self) -> str:
        """What it waits for, in words that follow "waiting"."""
        if self.has_started:
            if self.is_deleted or self._condition("Ready").get("reason") == "NodeNotReady":
                return (
                    f"for node {self._spec.get('nodeName')} to report that pod {self.name} has ended; "
                    "if that node is off, delete the pod with `kubectl delete pod --force`"
                )
            return ""
        if (scheduled := self._condition("PodScheduled")).get("reason") == "Unschedulable":
            return f"for a node, since its pod cannot be scheduled: {scheduled.get('message', '')}"
        reason, message = self.waiting()
        if reason in PULL_FAILURES:
            return f"for its image, which cannot be pulled: {message}"
        return f"for its pod {self.name} to start" + (f": {message}" if message else "")

    def interruption(self) -> str:
        """Why Kubernetes, or someone through it, ended it. Its command may even have exited with 0."""
        disruption = self._condition("DisruptionTarget")
        if self._status.get("reason") == "Evicted" or disruption.get("status") == "True":
            return f"its pod was evicted: {self._status.get('message') or disruption.get('message', '')}"
        if self.is_deleted and not self._ended_before_deletion():
            return "its pod was deleted"
        if self.terminated.get("reason") in ("StartError", "ContainerCannotRun", "ContainerStatusUnknown"):
            return f"its container could not run: {self.terminated.get('message', '')}"
        if self._status.get("reason") or not self.terminated:
            return f"its pod failed: {self._status.get('message') or self._status.get('reason') or 'it never started'}"
        return ""

    def _ended_before_deletion(self) -> bool:
        asked_at = _seconds(self._metadata["deletionTimestamp"]) - self._metadata.get("deletionGracePeriodSeconds", 0)
        finished = self.terminated.get("finishedAt")
        return bool(finished and _seconds(finished) < asked_at)

    def _condition(self, kind: str) -> Object:
        return next((each for each in self._status.get("conditions", ()) if each["type"] == kind), {})


def _seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
