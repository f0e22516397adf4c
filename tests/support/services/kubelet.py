"""A stand-in for one node's kubelet, which would change the settings of the whole machine.

It runs each pod's first container through Podman, reports its status and serves its log, as the kubelet's documentation
and source describe. `trouble` maps the name of a task to what becomes of its pods.
"""

import re
import subprocess
import threading
import time
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime

from tests.support.services.web import Web

NODE = "stand-in"


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Container:
    def __init__(self, kubelet, pod):
        spec = pod["spec"]["containers"][0]
        self.podman, self.name, self.lines = kubelet.podman, f"pod-{pod['metadata']['uid']}", []
        self.folder, self.started, self.is_stopped, self.is_reported = kubelet.folder / self.name, now(), False, False
        self.folder.mkdir()
        (self.folder / "message").touch()
        (self.folder / "message").chmod(0o666)
        options = [f"--volume={self.folder}/message:{spec['terminationMessagePath']}"]
        variables = {}
        for each in spec["env"]:
            key = each["valueFrom"]["secretKeyRef"]
            variables[each["name"]] = b64decode(kubelet.secret(key["name"])[key["key"]]).decode()
        volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", ())}
        for mount in spec.get("volumeMounts", ()):
            secret = volumes[mount["name"]]["secret"]
            for item in secret["items"]:
                path = self.folder / mount["name"] / item["path"]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b64decode(kubelet.secret(secret["secretName"])[item["key"]]))
                path.chmod(item["mode"])
            options.append(f"--volume={self.folder / mount['name']}:{mount['mountPath']}:ro")
        options += [f"--volume={kubelet.common}:{kubelet.common}", *(f"--env={n}={v}" for n, v in variables.items())]
        options += [f"--workdir={spec['workingDir']}"] if "workingDir" in spec else []
        expanded = [
            re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", word)
            for word in spec["command"]
        ]
        command = [self.podman.program, "run", "--rm", "--pull=never", f"--name={self.name}", "--entrypoint=", *options]
        self.process = subprocess.Popen(
            [*command, spec["image"], *expanded], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        with self.process:
            for line in self.process.stdout:
                self.lines.append((datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z").encode(), line))

    def stop(self):
        subprocess.run([self.podman.program, "kill", self.name], capture_output=True)

    def state(self):
        if self.reader.is_alive():
            return {"running": {"startedAt": self.started}}
        message = (self.folder / "message").read_bytes()[-4096:].decode()
        return {"terminated": {"exitCode": self.process.returncode, "message": message, "finishedAt": now()}}


class Kubelet:
    """Its containers see the folder `common`, as if the pod template mounted it."""

    def __init__(self, cluster, podman, folder, common):
        self.cluster, self.podman, self.folder, self.common = cluster, podman, folder, common
        self.containers, self.trouble, self.failure = {}, {}, None
        self.cuts_logs = False  # Whether a log that is followed ends as soon as it has caught up.
        self._web, self._done = Web(folder), threading.Event()
        self._web.routes["/containerLogs/"] = self._log
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._web.server_port}},
            "capacity": {"cpu": "64", "memory": "64Gi", "pods": "110"},
        }
        cluster.call("POST", "/api/v1/nodes", {"metadata": {"name": NODE}, "status": status})
        self._thread = threading.Thread(target=self._work)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        for container in self.containers.values():
            if container.reader.is_alive():
                container.stop()
        self._web.__exit__()
        assert not self.failure, self.failure

    def secret(self, name):
        return self.cluster.call("GET", f"secrets/{name}")["data"]

    def _work(self):
        while not self._done.wait(0.1):
            for pod in self.cluster.items(f"pods?fieldSelector=spec.nodeName={NODE}"):
                try:
                    self._sync(pod)
                except AssertionError as error:
                    if not re.search('"(NotFound|Conflict)"', str(error)):
                        self.failure = error

    def _sync(self, pod):
        name, is_deleted = pod["metadata"]["name"], "deletionTimestamp" in pod["metadata"]
        trouble = self.trouble.get(pod["metadata"]["annotations"]["oncue/task"])
        container = self.containers.get(name)
        if trouble == "cut off":
            return
        if is_deleted and (not container or container.is_reported):
            self.cluster.call("DELETE", f"pods/{name}", {"gracePeriodSeconds": 0})
        elif trouble == "no image":
            self._report(pod, {"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}})
        elif trouble == "slow":
            message = "failed to sync secret cache: timed out waiting for the condition"
            self._report(pod, {"waiting": {"reason": "CreateContainerConfigError", "message": message}})
        elif not container:
            self.containers[name] = Container(self, pod)
        elif not container.is_reported:
            self._follow(pod, container, trouble, is_deleted)

    def _follow(self, pod, container, trouble, is_deleted):
        state = container.state()
        if "running" in state:
            if pod["status"]["phase"] != "Running":
                self._report(pod, state, phase="Running", startTime=container.started)
            if is_deleted or trouble in ("evicted", "out of memory"):
                container.stop()
            return
        more = {"reason": "Evicted", "message": "The node was low on resource: memory."} if trouble == "evicted" else {}
        state["terminated"] |= {"reason": "OOMKilled"} if trouble == "out of memory" else {}
        self._report(pod, state, phase="Failed" if state["terminated"]["exitCode"] else "Succeeded", **more)
        container.is_reported = True

    def _report(self, pod, state=None, **status):
        spec = pod["spec"]["containers"][0]
        if state:
            fixed = {"name": spec["name"], "image": spec["image"], "imageID": "", "ready": False, "restartCount": 0}
            status["containerStatuses"] = [fixed | {"state": state}]
        self.cluster.call("PATCH", f"pods/{pod['metadata']['name']}/status", {"status": status})

    def _log(self, request):
        container = self.containers[request.route.split("/")[3]]
        assert request.query["timestamps"] == "true"
        since, sent = request.query.get("sinceTime", "").removesuffix("Z").encode(), 0
        request.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        with suppress(OSError):
            while not self._done.is_set():
                is_last = "follow" not in request.query or self.cuts_logs or not container.reader.is_alive()
                lines = container.lines[sent:]
                request.wfile.write(b"".join(stamp + b" " + line for stamp, line in lines if stamp >= since))
                sent += len(lines)
                if is_last:
                    break
                time.sleep(0.05)
