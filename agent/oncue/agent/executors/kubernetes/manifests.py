"""The Job and the Secret of an attempt, made from the agent's pod template."""

import copy
import json
import math
import time
from base64 import b64encode
from pathlib import Path
from typing import Any

import yaml

from oncue.agent import clock
from oncue.agent.attempts.attempt import Attempt
from oncue.agent.errors import AgentError, JobError
from oncue.agent.executors import images
from oncue.agent.executors.kubernetes.cluster import Object
from oncue.agent.process.protocol import GRACE
from oncue.taskfile.values.images import read_cpus, read_memory, read_name
from oncue.v1.image_pb2 import Image

AGENT_LABEL = "oncue/agent"
JOB_LABEL = "oncue/job"
# These annotations of a Job hold what the next agent needs, beside the lease in its secret.
STARTED_AT = "oncue/started-at"
CHOSEN_POD = "oncue/pod"
LOG_POSITION = "oncue/log-position"
LEASE_KEY = "lease"
# A pod with a gate is not scheduled. The agent opens that of one pod only, so no second can run the command.
GATE = "oncue/first-pod"

DEFAULT_NAMESPACE = "oncue-jobs"
OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
MAX_SECRET = 1 << 20
DEADLINE_SLACK = 5  # Seconds by which the agent's own timeout comes first, so that it gets the last output.
KEPT_SECONDS = 7 * 86_400  # How long a finished Job waits for an agent to come and report it.

_PULL = {Image.PULL_ALWAYS: "Always", Image.PULL_NEVER: "Never"}


def read_template(path: Path | None) -> Object:
    """A Pod, or a PodTemplate. Its first container is the job's, and its namespace is where Jobs are made."""
    try:
        given: Any = yaml.safe_load(path.read_bytes()) if path else {"spec": {}}
        given = json.loads(json.dumps(given, default=str))  # An unquoted date is text to Kubernetes.
        if given.get("kind", "Pod") not in ("Pod", "PodTemplate"):
            raise AgentError(f"--pod-template: {path} must hold a Pod, not a {given['kind']}")
        pod = given.get("template", given)
        metadata, spec = pod.get("metadata") or {}, pod["spec"]
        spec["containers"] = spec.get("containers") or [{}]
        spec["containers"][0].setdefault("name", "job")
        namespace = (given.get("metadata") or {}).get("namespace") or DEFAULT_NAMESPACE
    except (OSError, yaml.YAMLError) as error:
        raise AgentError(f"cannot read --pod-template: {error}") from None
    except (AttributeError, KeyError, TypeError):
        raise AgentError(f"--pod-template: {path} must hold a Pod, with `spec` and its `containers`") from None
    if "nodeName" in spec:
        raise AgentError("--pod-template cannot have `nodeName`; choose nodes with `nodeSelector`")
    if OWN_NAMESPACE.exists() and OWN_NAMESPACE.read_text().strip() == namespace:
        raise AgentError(f"--pod-template: jobs need a namespace apart from {namespace}, which has oncue's own secrets")
    kept = {key: metadata.get(key) or {} for key in ("labels", "annotations")}
    return {"metadata": {"namespace": namespace, **kept}, "spec": spec}


def build(attempt: Attempt, name: str, agent_id: str, template: Object) -> tuple[Object, Object]:
    """The Job holds no value of a variable: it refers to the Secret for each."""
    job = attempt.job.job
    if job.image.mounts or job.image.network:
        raise JobError("`mounts` and `network` do not work on Kubernetes; the agent's pod template has volumes")
    work, folder = images.prepare(attempt), attempt.make_folder().path
    files = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    data = {LEASE_KEY: attempt.lease.SerializeToString()}
    data |= {f"variable-{place}": value.encode() for place, value in enumerate(work.variables.values())}
    if sum(map(len, data.values())) + sum(path.stat().st_size for path in files.values()) > MAX_SECRET:
        raise JobError("its variables and files are over the 1 MiB that Kubernetes can pass to a pod")
    data |= {f"file-{place}": path.read_bytes() for place, path in enumerate(files.values())}

    pod = copy.deepcopy(template)
    spec, labels = pod["spec"], {AGENT_LABEL: agent_id, JOB_LABEL: name}
    about = {"oncue/task": job.task, "oncue/run": str(attempt.lease.run_id)}  # for people who use kubectl
    pod["metadata"]["labels"] |= labels
    pod["metadata"]["annotations"] |= about
    _fill_container(spec["containers"][0], job.image, work, name)
    if files:
        items = [
            {"key": f"file-{place}", "path": inside, "mode": 0o555 if path.stat().st_mode & 0o100 else 0o444}
            for place, (inside, path) in enumerate(files.items())
        ]
        spec["volumes"] = [*spec.get("volumes", ()), {"name": "oncue", "secret": {"secretName": name, "items": items}}]
        mount = {"name": "oncue", "mountPath": images.FILES, "readOnly": True}
        spec["containers"][0].setdefault("volumeMounts", []).append(mount)
    spec["schedulingGates"] = [*spec.get("schedulingGates", ()), {"name": GATE}]
    spec |= {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": int(GRACE),
    }
    spec.setdefault("enableServiceLinks", False)
    # The cluster enforces the Job's deadline while the agent is away, and a node the pod's even while it is cut off.
    timeout = math.ceil(attempt.job.timeout / clock.SECOND)
    deadline = {"activeDeadlineSeconds": timeout + DEADLINE_SLACK} if timeout else {}
    spec |= deadline
    annotations = about | {STARTED_AT: str(time.time())}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"template": pod, "backoffLimit": 0, "ttlSecondsAfterFinished": KEPT_SECONDS, **deadline},
    }, {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": labels},
        "immutable": True,
        "data": {key: b64encode(value).decode() for key, value in data.items()},
    }


def _fill_container(container: Object, image: Image, work: images.Work, secret: str) -> None:
    references = [
        {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": f"variable-{place}"}}}
        for place, variable in enumerate(work.variables)
    ]
    container.pop("args", None)
    container |= {
        "image": images.checked(read_name, image.name),
        "imagePullPolicy": _PULL.get(image.pull, "IfNotPresent"),
        "command": [word.replace("$", "$$") for word in work.argv],  # The kubelet would expand $(NAME) and $$.
        "env": [*(each for each in container.get("env", ()) if each["name"] not in work.variables), *references],
        "terminationMessagePath": images.RESULT,
        "terminationMessagePolicy": "File",
    }
    if work.cwd:
        container["workingDir"] = work.cwd
    amounts = {"memory": str(images.checked(read_memory, image.memory))} if image.memory else {}
    amounts |= {"cpu": f"{images.checked(read_cpus, image.cpus)}m"} if image.cpus else {}
    for bound in ("requests", "limits") if amounts else ():
        container.setdefault("resources", {}).setdefault(bound, {}).update(amounts)
