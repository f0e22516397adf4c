"""What is particular to Podman and Docker, and what keeps jobs off the agent's own machine."""

import json
import uuid

import psutil
import pytest

from oncue.agent.errors import AgentError
from oncue.agent.policy import mountable_folders
from oncue.v1.image_pb2 import Image
from oncue.v1.job_pb2 import WatchJob
from oncue.v1.run_pb2 import Run
from oncue.v1.source_pb2 import FolderSource, Watch
from tests.support.agent_rig import SECOND, SHORT_LEASE
from tests.support.certificates import write_certificate
from tests.support.services.podman import IMAGE
from tests.support.supervisors import supervisors_in
from tests.support.waiting import wait_until

BUSYBOX = Image(name=IMAGE, pull=Image.PULL_NEVER)


@pytest.fixture(params=["in_podman", "in_docker"])
def in_container(request):
    place = request.getfixturevalue(request.param)
    yield place
    place.clear()


def test_it_runs_in_the_image_with_its_mounts_and_none_of_the_agents_variables(in_container, common):
    (common / "data").mkdir(exist_ok=True)
    (common / "data").chmod(0o777)
    (common / "data/file").write_text("mounted\n")
    image = in_container.image | {"mounts": [f"{common}/data:/data:ro"], "cpus": 0.5, "memory": "64M"}
    text = '#!/bin/sh\nid -u; pwd; cat file; touch new 2> /dev/null || echo read-only; echo "${PYTHONPATH-unset}"'
    run, output = in_container.run(text, image=image, cwd="/data")
    assert (run.status, output.split()) == ("completed", [b"1234", b"/data", b"mounted", b"read-only", b"unset"])


def test_no_secret_is_in_an_argument_list_and_no_variable_reaches_the_runtime(in_container):
    in_container.client.set_secret("password", "correct horse")
    text, _ = in_container.sleepers()
    elsewhere = dict.fromkeys(["CONTAINER_HOST", "DOCKER_HOST"], "unix:///nowhere")
    run = in_container.start(text, env={"PASSWORD": {"secret": "password"}, **elsewhere})
    lists = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
    in_container.client.abort(run.id)
    assert any(f"--name=oncue-{run.id}-" in words for words in lists)
    assert not any("correct horse" in words for words in lists)
    in_container.wait(run)
    assert "LD_PRELOAD cannot" in in_container.run("true", env={"LD_PRELOAD": "/a.so\n"})[0].reason


def test_a_missing_image_or_program_and_a_lack_of_memory_are_named(in_container):
    run, _ = in_container.run("true", image={"name": "localhost/absent", "pull": "never"})
    assert f"{in_container.name} could not run it" in run.reason and "localhost/absent" in run.reason
    assert "nothing-such" in in_container.run(["nothing-such"])[0].reason
    run, _ = in_container.run("exec tail /dev/zero", image=in_container.image | {"memory": "16M"})
    assert "out of memory, with a limit of 16M" in run.reason


def test_a_mount_must_lie_under_an_allowed_folder_with_its_links_resolved(in_podman, common, tmp_path):
    (common / "link").symlink_to(tmp_path)
    for path in (tmp_path, common / "link", f"{common}/..", f"{common}-beside"):
        run, _ = in_podman.run("true", image=in_podman.image | {"mounts": [f"{path}:/data"]})
        assert "not under any --allow-mount" in run.reason


@pytest.fixture
def inner(common):
    folder = common / uuid.uuid4().hex
    (folder / "inner").mkdir(parents=True)
    folder.chmod(0o777)
    return folder / "inner"


def waits_for(place, run, other):
    wait_until(lambda: f"waiting for run {other.id} to end" in place.client.get_run(run.id).reason)


def test_a_job_cannot_redirect_a_mount_that_was_checked_while_it_ran(in_podman, inner, tmp_path):
    wait, gate = in_podman.gate()
    writer = in_podman.start(f"echo started; {wait}; rmdir {inner}; ln -s {tmp_path} {inner}")
    task = in_podman.task("true", image=in_podman.image | {"mounts": [f"{inner}:/data:ro"]})
    run, aborted = in_podman.client.run(task), in_podman.client.run(in_podman.task("true"))
    waits_for(in_podman, aborted, run)  # It could go beside the writer, but must not overtake.
    in_podman.client.abort(aborted.id)
    assert in_podman.wait(aborted).status == "aborted"
    in_podman.agent.kill()
    in_podman.agent.start()
    assert in_podman.run("true", image=in_podman.image | {"mounts": []})[0].ok
    waits_for(in_podman, run, writer)
    gate.touch()
    assert "not under any --allow-mount" in in_podman.wait(run).reason and in_podman.wait(writer).ok


def test_only_a_writer_above_a_mount_waits_for_its_job(in_podman, inner):
    def mounting(mount):
        return in_podman.image | {"mounts": [str(mount)]}

    first = in_podman.start("echo started; until [ -e /data/go ]; do sleep 0.1; done", image=mounting(f"{inner}:/data"))
    assert all(in_podman.run("true", image=mounting(mount))[0].ok for mount in (inner, f"{inner.parent}:ro"))
    writer = in_podman.client.run(in_podman.task("true", image=mounting(inner.parent)))
    waits_for(in_podman, writer, first)
    (inner / "go").touch()
    assert in_podman.wait(writer).ok


def test_a_mount_does_not_wait_for_a_job_that_may_be_waiting_for_it(in_podman, inner):
    child = in_podman.task("true", image=in_podman.image | {"mounts": [str(inner)]})
    wait, gate = in_podman.gate()
    parent = in_podman.start(f"echo started; {wait}", may_start=[child])
    assert f"cannot wait for run {parent.id}" in in_podman.cluster.run(child).reason
    gate.touch()
    in_podman.wait(parent)


def test_an_allowed_folder_may_not_lie_where_a_job_could_replace_it(tmp_path):
    (tmp_path / "outer").mkdir()
    (tmp_path / "outer/link").symlink_to(tmp_path / "apart")
    for name in ("inner", "link"):
        with pytest.raises(AgentError, match=f"{name} lies in"):
            mountable_folders([tmp_path / "outer", tmp_path / "outer" / name])
    assert mountable_folders([tmp_path / "outer/link"] * 2) == (tmp_path / "apart",)


def test_a_run_waits_for_an_agent_that_may_do_it_and_says_how_to_start_one(on_host, podman):
    on_host.cluster.apply("queues: {confined: {}}")
    agent = on_host.cluster.add_agent("--containers", "podman", queues=["confined"], env=podman.env)
    tasks = {
        "--containers": on_host.task("true", image=IMAGE),
        "give the task an `image`": on_host.task("true", queue="confined"),
        "--allow-host": on_host.task("true", queue="confined", image={"name": IMAGE, "network": "host"}),
    }
    for advice, task in tasks.items():
        run = on_host.client.run(task)
        assert run.status == "ready" and advice in " ".join(on_host.client.why(task))
        on_host.client.cancel(run.id)
    agent.stop()


def test_containers_are_removed_before_their_runs_are_lost_when_agent_and_supervisor_die(in_container):
    text, count = in_container.sleepers()
    run = in_container.start(text)
    in_container.agent.kill()
    for supervisor in supervisors_in(in_container.agent.folder):
        supervisor.kill()
    in_container.agent.start()
    assert (in_container.wait(run).status, count(), in_container.leftovers()) == ("lost", 0, [])


def test_a_chain_passes_from_the_host_to_a_container_and_on_to_a_pod(on_host, in_podman, in_pod):
    first = on_host.task("""echo '{"n": 1}' > "$ONCUE_RESULT" """)
    add_one = """echo "{\\"n\\": $((N + 1))}" > "$ONCUE_RESULT" """
    second = in_podman.task(add_one, inputs={"N": f"{first}.n"}, triggers=[{"after": first}])
    third = in_pod.task(add_one, inputs={"N": f"{second}.n"}, triggers=[{"after": second}])
    on_host.client.run(first)
    [last] = wait_until(lambda: on_host.client.runs(task=third))
    assert on_host.wait(last).result == {"n": 3}


def test_a_job_that_may_start_tasks_can_read_its_agents_ca_file(empty_cluster, podman, tmp_path):
    certificate, key, ca = write_certificate(tmp_path, "127.0.0.1")
    cluster = empty_cluster
    server = cluster.add_server("--tls-cert", certificate, "--tls-key", key, start=False).start(wait=False)
    server.wait_until(lambda: "serving from" in server.log)
    env = podman.env | {"ONCUE_CA_FILE": str(ca)}
    cluster.add_agent("--containers", "podman", env=env, wait=False)
    image = {"name": IMAGE, "pull": "never"}
    task = {"run": 'cat "$ONCUE_CA_FILE"', "image": image, "may_start": ["other"]}
    (cluster.work / "tasks.yaml").write_text(json.dumps({"tasks": {"show": task, "other": {"run": "true"}}}))
    env = {"ONCUE_SERVER": cluster.address, "ONCUE_TOKEN": cluster.token, "ONCUE_CA_FILE": str(ca)}
    cluster.cli("apply", "tasks.yaml", env=env, check=True)
    assert cluster.cli("run", "show", "--wait", env=env, check=True).stdout == ca.read_text()


def test_whatever_a_server_sends_a_confined_agent_does_nothing_on_its_machine(rig, podman, tmp_path):
    rig.start_agent("--containers", "podman", env=podman.env)
    jobs = [
        {"run": "true"},
        {"script": "any.sh"},
        {"call": "os:getcwd"},
        {"run": "true", "image": BUSYBOX, "env_files": {"KEY": str(tmp_path / "agent.log")}},
        {"run": "true", "image": Image(name=IMAGE, network="host")},
    ]
    for job in jobs:
        assert "--allow-host" in rig.run(**job)[0].outcome.reason, json.dumps(job, default=str)
    for name in ("--privileged", f"dir:{tmp_path}"):
        assert "not the name of an image" in rig.run("true", image=Image(name=name))[0].outcome.reason
    assert "--allow-host" in rig.ask(probe=WatchJob(watch=Watch(folder=FolderSource(path=".")))).reading.error


def test_a_job_with_an_image_never_runs_on_an_agent_without_containers(rig, tmp_path):
    rig.start_agent()
    report, _ = rig.run(f"touch {tmp_path}/ran", image=BUSYBOX)
    assert "not started with --containers" in report.outcome.reason and not (tmp_path / "ran").exists()
    assert rig.start_agent("--containers", "docker", env={"PATH": ""}, wait=False).wait() != 0
    assert "there is no program docker" in rig.log


def test_a_container_is_gone_before_its_lease_lapses_while_its_agent_is_away(rig, podman):
    rig.start_agent("--containers", "podman", env=podman.env)
    lease = rig.start("trap '' TERM; echo started; sleep 600", image=BUSYBOX, lease_micros=SHORT_LEASE * SECOND)
    rig.wait(lambda: rig.output(lease))
    rig.agent.kill()
    wait_until(lambda: not podman.containers())
    rig.start_agent("--containers", "podman", env=podman.env)
    assert rig.report(lease).status == Run.STATUS_LOST
