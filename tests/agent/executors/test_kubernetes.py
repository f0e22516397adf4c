"""What is particular to Kubernetes Jobs. The agent has only the shipped role."""

import json
from base64 import b64encode

import pytest

from oncue.agent.errors import AgentError
from oncue.agent.executors.kubernetes.manifests import read_template
from oncue.agent.executors.kubernetes.pods import Pod
from tests.support.services.kubelet import NODE
from tests.support.services.podman import IMAGE
from tests.support.supervisors import supervisors_in
from tests.support.waiting import wait_until

TOO_LARGE = {"name": IMAGE, "memory": "1T"}


@pytest.fixture(autouse=True)
def nothing_is_left(in_pod):
    yield
    in_pod.clear()


def why(place, task):
    return " ".join(place.client.why(task))


def test_a_job_holds_no_secret_and_no_token_and_its_second_pod_never_runs(in_pod, kubernetes):
    in_pod.client.set_secret("password", "correct horse")
    wait, go = in_pod.gate()
    image = {"name": IMAGE, "memory": "1G", "cpus": "0.5"}
    run = in_pod.start(f"echo ran; {wait}", env={"PASSWORD": {"secret": "password"}}, image=image, timeout="1h")
    [job], [pod] = kubernetes.items("jobs"), kubernetes.items("pods")
    assert not any(form in json.dumps([job, pod]) for form in ("correct horse", b64encode(b"correct horse").decode()))
    spec = pod["spec"]
    assert (spec["automountServiceAccountToken"], spec["activeDeadlineSeconds"]) == (False, 3605)
    assert spec["containers"][0]["resources"]["limits"] == {"cpu": "500m", "memory": str(1 << 30)}
    # As if the Job controller had made its pod twice.
    template = job["spec"]["template"]
    labels = {name: text for name, text in template["metadata"]["labels"].items() if "controller-uid" not in name}
    kubernetes.call("POST", "pods", {"metadata": {"name": "a-twin", "labels": labels}, "spec": template["spec"]})
    in_pod.agent.restart(kill=True)
    go.touch()
    assert in_pod.wait(run).ok and in_pod.client.output(run.id) == b"ran\n"
    assert kubernetes.call("DELETE", "pods/a-twin")["spec"]["schedulingGates"]


def test_a_new_agent_pod_takes_up_the_job_and_its_log_goes_on_after_a_rotation(in_pod, kubernetes, kubelet):
    wait, go = in_pod.gate()
    kubelet.cuts_logs = True
    run = in_pod.start(f"echo one; {wait}; echo two")
    wait_until(
        lambda: kubernetes.items("jobs")[0]["metadata"]["annotations"].get("oncue/log-position", "").endswith(" 4")
    )
    in_pod.agent.kill()
    for supervisor in supervisors_in(in_pod.agent.folder):
        supervisor.kill()
    kubelet.containers[kubernetes.items("pods")[0]["metadata"]["name"]].lines.clear()
    in_pod.agent.start()
    go.touch()
    run, kubelet.cuts_logs = in_pod.wait(run), False
    assert (run.status, run.attempt, in_pod.client.output(run.id)) == ("completed", 1, b"one\ntwo\n")


@pytest.mark.parametrize(
    ("image", "trouble", "words"),
    [
        (TOO_LARGE, "", "cannot be scheduled: 0/1 nodes are available: 1 Insufficient memory"),
        (IMAGE, "no image", "cannot be pulled: manifest"),
    ],
)
def test_a_pod_that_cannot_start_says_why_and_can_be_aborted(in_pod, kubelet, image, trouble, words):
    task = in_pod.task("true", image=image)
    kubelet.trouble[task] = trouble
    run = in_pod.client.run(task)
    wait_until(lambda: words in why(in_pod, task), message=lambda: why(in_pod, task))
    in_pod.client.abort(run.id)
    assert in_pod.wait(run).status == "aborted"


def test_a_node_that_is_slow_to_fetch_the_secret_is_waited_for(in_pod, kubelet):
    task = in_pod.task("true")
    kubelet.trouble[task] = "slow"
    run = in_pod.client.run(task)
    wait_until(lambda: "failed to sync" in why(in_pod, task))
    kubelet.trouble.clear()
    assert in_pod.wait(run).ok


@pytest.mark.parametrize(("trouble", "words"), [("evicted", "evicted: The node was low"), ("out of memory",) * 2])
def test_a_pod_that_is_ended_by_its_node_says_why(in_pod, kubelet, trouble, words):
    run = in_pod.start(in_pod.sleepers()[0])
    kubelet.trouble[run.task] = trouble
    assert in_pod.wait(run).status == "failed" and words in why(in_pod, run.task)


def test_the_time_that_a_pod_waits_for_a_node_counts_towards_its_timeout(in_pod):
    task = in_pod.task("true", timeout="1s", image=TOO_LARGE)
    assert in_pod.cluster.run(task).reason == "timed out after 1 s"


def test_no_attempt_follows_a_pod_on_a_node_that_is_cut_off_until_an_admin_says_that_it_is_off(
    in_pod, kubernetes, kubelet
):
    text, _ = in_pod.sleepers()
    run = in_pod.start(f'[ "$ONCUE_ATTEMPT" = 2 ] && exit; {text}', retries=1, retry_delay="0s")
    name = kubernetes.items("pods")[0]["metadata"]["name"]
    kubelet.trouble[run.task] = "cut off"
    kubernetes.call("DELETE", f"pods/{name}")  # Kubernetes does this to the pods of a silent node.
    wait_until(lambda: f"for node {NODE} to report" in why(in_pod, run.task))
    assert (in_pod.client.get_run(run.id).attempt, len(kubernetes.items("jobs"))) == (1, 1)
    kubelet.containers[name].stop()
    kubernetes.call("DELETE", f"pods/{name}", {"gracePeriodSeconds": 0})
    wait_until(lambda: in_pod.client.get_run(run.id).attempt == 2)
    kubelet.trouble.clear()
    assert in_pod.wait(run).ok


def test_what_kubernetes_cannot_carry_fails_with_its_limit(in_pod):
    run, _ = in_pod.run('printf "\\"%5000s\\"" x > "$ONCUE_RESULT"')
    assert run.status == "failed" and "under 4,096 bytes" in run.reason
    task = in_pod.task("true", triggers=[{"event": {}}])
    assert "over the 1 MiB" in in_pod.client.fire(task, payload=b"x" * (1 << 20), wait=60).runs[0].reason


def test_a_job_that_a_killed_agent_had_only_begun_to_make_is_swept_away(in_pod, kubernetes):
    agent_id = (in_pod.agent.folder / "agents/pod/id").read_text()
    spec = {"restartPolicy": "Never", "schedulingGates": [{"name": "a"}], "containers": [{"name": "a", "image": "a"}]}
    metadata = {"name": "half-made", "labels": {"oncue/agent": agent_id}}
    kubernetes.call("POST", "jobs", {"metadata": metadata, "spec": {"template": {"spec": spec}}})
    in_pod.agent.restart(kill=True)
    wait_until(lambda: not kubernetes.items("jobs"))


def test_a_pod_that_a_policy_refuses_says_why(in_pod, kubernetes):
    limits = [{"type": "Container", "max": {"memory": "32Gi"}}]
    kubernetes.call("POST", "limitranges", {"metadata": {"name": "modest"}, "spec": {"limits": limits}})
    run = in_pod.client.run(in_pod.task("true", image=TOO_LARGE))
    wait_until(lambda: "maximum memory usage per Container is 32Gi" in why(in_pod, run.task))
    kubernetes.call("DELETE", "limitranges/modest")


def test_a_run_says_which_right_its_agent_lacks(in_pod, kubernetes):
    role = "/apis/rbac.authorization.k8s.io/v1/namespaces/oncue-jobs/roles/oncue-jobs-agent"
    rules = kubernetes.call("GET", role)["rules"]
    kubernetes.call("PATCH", role, {"rules": [rule for rule in rules if rule["resources"] != ["secrets"]]})
    try:
        wait_until(lambda: 'cannot create resource "secrets"' in why(in_pod, in_pod.run("true")[0].task))
    finally:
        kubernetes.call("PATCH", role, {"rules": rules})
    wait_until(lambda: in_pod.run("true")[0].ok)


def test_an_agent_without_the_role_says_which_right_it_lacks(site, kubernetes):
    agent = site.add_agent("--containers", "kubernetes", env=kubernetes.account("default"), wait=False)
    assert agent.process.wait(60) == 1 and 'cannot list resource "jobs"' in agent.log


def test_a_template_is_read_as_kubectl_would_and_only_a_pod_is_taken(tmp_path):
    path = tmp_path / "pod.yaml"
    path.write_text("kind: Pod\nmetadata: {annotations: {since: 2027-01-04}}\nspec: {}")
    assert read_template(path)["metadata"]["annotations"] == {"since": "2027-01-04"}
    path.write_text("kind: Job\nspec: {template: {spec: {securityContext: {runAsNonRoot: true}}}}")
    with pytest.raises(AgentError, match="must hold a Pod, not a Job"):
        read_template(path)


def test_a_pod_is_past_its_deadline_only_if_it_has_one():
    spec = {"containers": [{"name": "job"}], "terminationGracePeriodSeconds": 10}
    pod = {"metadata": {"name": "a", "uid": "a"}, "spec": spec, "status": {"startTime": "1970-01-01T00:16:40Z"}}
    assert Pod(pod).ended_by is None
    assert Pod(pod | {"spec": spec | {"activeDeadlineSeconds": 60}}).ended_by == 1000 + 60 + 10 + 30
