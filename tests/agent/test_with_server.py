import json
import os
import re
import shlex
import shutil
import signal
import sys

import psutil
import pytest

from tests.support.agent_rig import SHORT_LEASE, alive, read_pids
from tests.support.supervisors import supervisors_in
from tests.support.waiting import wait_until

# The second attempt fails if the first one's process is still there. The delay is for a machine that pauses the
# supervisor at the last moment; test_parts.py checks that the moment is before the lease's end.
TWO_ATTEMPTS = f"""
tasks:
  slow:
    run: |
      if [ $ONCUE_ATTEMPT = 1 ]; then trap '' TERM; echo $$ > pid; echo begun; exec sleep 600; fi
      ! grep -qs 'State:.[RSD]' /proc/$(cat pid)/status
    lease: {SHORT_LEASE}s
    retries: 1
    retry_delay: 3s
"""


def test_a_killed_supervisors_processes_die_and_its_runs_are_lost_or_retried(cluster):
    cluster.apply(TWO_ATTEMPTS + "  once: {run: 'sleep 600 & echo $! > other; wait'}")
    retried, lost = cluster.client.run("slow"), cluster.client.run("once")
    pids = read_pids(cluster.work / "pid") + read_pids(cluster.work / "other")
    supervisors_in(cluster.agent.folder)[0].kill()
    wait_until(lambda: not any(map(alive, pids)))
    assert cluster.client.wait(lost.id, timeout=60).status == "lost"
    run = cluster.client.wait(retried.id, timeout=60)
    assert (run.status, run.attempt) == ("completed", 2)


def test_a_frozen_agents_process_is_dead_before_the_retry_and_its_late_report_changes_nothing(cluster):
    cluster.apply(TWO_ATTEMPTS)
    run = cluster.client.run("slow")
    wait_until(lambda: cluster.client.output(run.id))
    cluster.agent.freeze()
    cluster.add_agent()
    done = cluster.client.wait(run.id, timeout=60)
    assert (done.status, done.attempt, done.agent) == ("completed", 2, "agent-2")
    cluster.agent.thaw()
    wait_until(lambda: cluster.client.get_run(run.id).attempts[0].late_report)
    after = cluster.client.get_run(run.id)
    assert (after.status, after.finished_at, after.attempts[0].status) == ("completed", done.finished_at, "lost")


def test_a_result_made_while_the_server_is_down_arrives_even_after_the_agent_restarts(cluster):
    os.mkfifo(cluster.work / "go")
    cluster.apply("""tasks: {job: {run: 'echo $$ > pid; read x < go; seq 20000; echo 7 > "$ONCUE_RESULT"'}}""")
    run = cluster.client.run("job")
    read_pids(cluster.work / "pid")
    cluster.server.kill()
    (cluster.work / "go").write_text("\n")
    assert cluster.agent.stop() == 0
    cluster.server.start()
    cluster.agent.start()
    done = cluster.client.wait(run.id, timeout=60)
    assert (done.status, done.attempt, done.result) == ("completed", 1, 7)
    assert cluster.client.output(run.id).split() == [b"%d" % n for n in range(1, 20001)]


@pytest.mark.parametrize(("ending", "status"), [("timeout", "failed"), ("abort", "aborted"), ("kill", "lost")])
def test_each_way_of_ending_lets_the_next_firing_run(cluster, ending, status):
    timeout = "1s" if ending == "timeout" else "1h"
    cluster.apply(f"""
        tasks:
          slow:
            run: echo $ONCUE_RUN_ID >> ids; sleep 600
            timeout: {timeout}
            triggers: [schedule: {{every: 1s}}]
    """)
    first = read_pids(cluster.work / "ids")[0]
    if ending == "abort":
        cluster.client.abort(first)
    elif ending == "kill":
        cluster.agent.kill()
        supervisors_in(cluster.agent.folder)[0].kill()
        cluster.agent.start()
    assert read_pids(cluster.work / "ids", 2)[1] > first
    assert cluster.client.get_run(first).status == status


def test_a_secret_is_in_no_output_reason_log_or_argument_list(empty_cluster):
    cluster = empty_cluster
    cluster.add_server("--log-level", "debug")
    cluster.add_agent("--log-level", "debug")
    os.mkfifo(cluster.work / "go")
    cluster.client.set_secret("key", "hunter2-password")
    assert cluster.client.set_secret("short", "the")
    cluster.apply("""
        tasks:
          leak:
            run: printf "the key %s" "${KEY%-*}"; read x < go; echo "-${KEY#*-}"; exit 1
            env: {KEY: {secret: key}, WORD: {secret: short}}
    """)
    run = cluster.client.run("leak")
    wait_until(lambda: cluster.client.output(run.id))
    for process in psutil.Process(cluster.agent.pid).children(recursive=True):
        assert "hunter2" not in " ".join(process.cmdline())
    (cluster.work / "go").write_text("\n")
    assert cluster.client.wait(run.id, timeout=60).reason == "exited with code 1"
    assert cluster.client.output(run.id) == b"the key ***\n"
    assert "hunter2" not in cluster.server.log + cluster.agent.log


def test_a_file_made_by_one_run_counts_before_the_next_is_chosen(empty_cluster):
    cluster = empty_cluster
    cluster.add_server()
    cluster.apply("""
        queues: {line: {}}
        tasks:
          make: {queue: line, priority: 2, run: echo make >> order; touch flag}
          gated: {queue: line, priority: 1, run: echo gated >> order, trigger_path: flag}
          last: {queue: line, priority: 3, run: echo last >> order}
    """)
    runs = [cluster.client.run(task) for task in ("gated", "make", "last")]
    cluster.add_agent(queues=["line"])
    for run in runs:
        cluster.client.wait(run.id, timeout=60)
    assert (cluster.work / "order").read_text().split() == ["make", "gated", "last"]


def test_a_function_gets_an_events_params_and_payload(empty_cluster):
    cluster = empty_cluster
    (cluster.work / "app.py").write_text(
        "from oncue.agent.capture import variables\n"
        "def echo(name): return [name, open(variables()['ONCUE_PAYLOAD']).read()]\n"
    )
    cluster.add_server()
    cluster.add_agent("--app", "app")
    cluster.apply("tasks: {echo: {call: 'app:echo', params: {name: a}, triggers: [event: {}]}}")
    (run,) = cluster.client.fire("echo", params={"name": "b"}, payload=b"body").runs
    assert cluster.client.wait(run.id, timeout=60).result == ["b", "body"]


def test_a_copy_of_a_state_folder_is_another_agent_and_doubles_no_attempt(cluster):
    cluster.apply("tasks: {long: {run: 'echo $$ >> pids; until [ -e go ]; do sleep 0.05; done', retries: 3}}")
    run = cluster.client.run("long")
    (pid,) = read_pids(cluster.work / "pids")
    shutil.copytree(cluster.agent.folder / "agents/agent-1", cluster.folder / "copy")
    cluster.agent.freeze()  # So that the copy is the first to reach the new server.
    cluster.server.restart(kill=True)
    cluster.add_agent("--state-dir", cluster.folder / "copy")
    cluster.agent.thaw()
    assert alive(pid) and len({agent.id for agent in cluster.client.agents()}) == 2
    (cluster.work / "go").touch()
    done = cluster.client.wait(run.id, timeout=60)
    assert (done.status, done.attempt, done.agent) == ("completed", 1, "agent-1")


def test_restarts_in_the_middle_of_a_burst_lose_and_repeat_nothing(cluster):
    cluster.apply("tasks: {job: {run: 'echo $ONCUE_RUN_ID >> ids; echo out; sleep 0.2', overlap: allow}}")
    ids = cluster.client.run_many("job", [{}] * 300).ids
    read_pids(cluster.work / "ids", 40)
    cluster.agent.restart(kill=True)
    cluster.agent.process.send_signal(signal.SIGHUP)
    assert {cluster.client.wait(id, timeout=60).status for id in ids} == {"completed"}
    assert sorted(read_pids(cluster.work / "ids")) == ids
    assert {cluster.client.output(id) for id in ids} == {b"out\n"}


def test_a_run_records_the_cpu_time_and_peak_memory_of_what_it_started(cluster):
    work = "import time; held = b'x' * (200 << 20)\nwhile time.process_time() < 0.3: pass"
    cluster.apply(json.dumps({"tasks": {"heavy": {"run": shlex.join([sys.executable, "-c", work]) + "; true"}}}))
    run = cluster.run("heavy")
    cluster.server.restart()
    run = cluster.client.get_run(run.id)
    assert 0.3 <= run.cpu_seconds < 30 and 200 << 20 < run.peak_memory < 300 << 20
    assert re.search(r"CPU time.*\d s\n.*Peak memory.*2\d\d MiB", cluster.cli("show", run.id).stdout)
