import os
import pwd
import signal
import sys

import psutil
import pytest

from oncue.v1.agent_service_pb2 import Inputs
from oncue.v1.run_pb2 import Run
from oncue.v1.values_pb2 import Words
from tests.support.agent_rig import SECOND, TOKEN, alive, read_pids, wait_for_sleep
from tests.support.waiting import program


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_an_ordinary_run_sends_its_output_with_its_report(shared):
    report, output = shared.run("printf 'out\\377'; printf err >&2; cat")
    assert (report.status, report.outcome.exit_code, output) == (Run.STATUS_COMPLETED, 0, b"out\xfferr")


@pytest.mark.parametrize(
    ("job", "code", "reason"),
    [
        ({"run": "exit 3"}, 3, "exited with code 3"),
        ({"run": "kill -9 $$"}, 137, "killed by signal 9"),
        ({"run": ["no-such-program"]}, None, "cannot start no-such-program: No such file"),
        ({"run": "true", "cwd": "nowhere"}, None, "cannot work in the folder nowhere"),
        ({"run": "true", "env": {"A": "\0"}}, None, "environment are not valid"),
        ({"run": "true", "user": "nobody"}, None, "--allow-user nobody"),
        ({"run": 'echo { > "$ONCUE_RESULT"'}, 0, "does not hold JSON"),
        ({"run": 'echo NaN > "$ONCUE_RESULT"'}, 0, "JSON"),
        ({"run": 'head -c 1100000 /dev/zero > "$ONCUE_RESULT"'}, 0, "1 MiB"),
        ({"run": 'mkfifo "$ONCUE_RESULT"'}, 0, "not a plain file"),
        ({"run": 'ln -s "$PWD/agent.log" "$ONCUE_RESULT"'}, 0, "cannot read ONCUE_RESULT"),
        ({"run": "true", "inputs": Inputs(attachments=["rows"])}, None, "cannot fetch the run's rows"),
        ({"call": "os:getpid"}, None, "--app os"),
    ],
)
def test_a_failure_names_its_cause(shared, job, code, reason):
    report, _ = shared.run(**job)
    assert report.status == Run.STATUS_FAILED
    assert reason in report.outcome.reason
    assert (report.outcome.exit_code if report.outcome.HasField("exit_code") else None) == code


def test_a_process_gets_its_variables_and_no_credentials(shared):
    inputs = Inputs(params={"REGION": "$(us) é"}, env={"ONCUE_VALUE": "7"})
    lease = shared.start(["env"], env={"A": "1"}, params={"REGION": "eu", "B": "2"}, inputs=inputs, attempt=2)
    shared.report(lease)
    output = shared.output(lease).decode()
    assert {
        "A=1",
        "B=2",
        "REGION=$(us) é",
        "ONCUE_VALUE=7",
        f"ONCUE_RUN_ID={lease.run_id}",
        "ONCUE_TASK=job",
        "ONCUE_ATTEMPT=2",
        "ONCUE_TRIGGER=manual",
        "ONCUE_DUE_AT=2027-01-15T08:00:00Z",
    } <= set(output.splitlines())
    assert TOKEN not in output
    assert "ONCUE_DATABASE" not in output


def test_a_process_inherits_no_ignored_signal(shared):
    assert shared.run("yes | head -n 1")[1] == b"y\n"


def test_a_program_is_looked_up_in_the_jobs_own_path_and_a_tilde_is_home(shared, tmp_path):
    script(tmp_path / "mine", "pwd -P")
    _, output = shared.run(["mine"], env={"PATH": str(tmp_path)}, cwd="~")
    assert output.decode().strip() == os.path.realpath(os.path.expanduser("~"))


def test_attachments_and_the_result_are_files_that_go_with_the_run(shared):
    shared.attachments["payload"] = [b'{"n":', b" 1}"]
    report, _ = shared.run('cp "$ONCUE_PAYLOAD" "$ONCUE_RESULT"', inputs=Inputs(attachments=["payload"]))
    assert report.outcome.result == '{"n":1}'
    shared.wait(lambda: not list(shared.folder.glob("data/agents/*/work/*")))


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("show", Words(line=r'--label "month end" C:\new #1 $HOME'), r"<--label><month end><C:\new><#1><$HOME>"),
        ("show", Words(line='"C:\\a b\\" ""'), "<C:\\a b\\><>"),
        ("show", Words(line="it's 'a b' --to=\"c d\""), "<it's><a b><--to=c d>"),
        ("show", Words(items=["a b", '"']), '<a b><">'),
        ("show.LNK", Words(line="ignored"), "<>"),
    ],
)
def test_a_script_gets_its_arguments_as_written(shared, tmp_path, name, args, expected):
    script(tmp_path / name, 'printf "<%s>" "$@"')
    job = {"script": name, "folder": str(tmp_path)}
    assert shared.run(**job, args=args)[1].decode() == expected
    assert shared.run(**job, args=Words(line="replaced"), inputs=Inputs(args=args))[1].decode() == expected


def test_no_name_or_link_leads_out_of_the_task_folder(shared, tmp_path):
    script(tmp_path / "outside", "true")
    script(tmp_path / "jobs/inside", "true")
    (tmp_path / "jobs/link").symlink_to(tmp_path / "outside")
    (tmp_path / "jobs/notes.txt").touch()
    for name in ("../outside", str(tmp_path / "outside"), "link"):
        assert "outside the task folder" in shared.run(script=name, folder=f"{tmp_path}/jobs")[0].outcome.reason
    assert shared.ask(scripts_in=f"{tmp_path}/jobs").scripts == ["inside"]
    assert "No such file" in shared.ask(scripts_in=f"{tmp_path}/none").error


def test_abort_ends_children_that_left_the_group_or_were_orphaned(shared, tmp_path):
    setsid = program("setsid")
    command = f"""
        sleep 600 & echo $! >> pids
        env -i {setsid} sleep 600 & echo $! >> pids
        ({setsid} sleep 600 >/dev/null 2>&1 & echo $! >> pids)
        echo $$ >> pids; wait"""
    bystander = shared.start("echo $$ > bystander; exec sleep 600", cwd=str(tmp_path))
    lease = shared.start(command, cwd=str(tmp_path))
    pids = read_pids(tmp_path / "pids", 4)
    wait_for_sleep(pids[:3])
    assert shared.abort(lease).status == Run.STATUS_ABORTED
    assert not any(map(alive, pids))
    assert alive(*read_pids(tmp_path / "bystander"))
    shared.abort(bystander)


def test_abort_finds_a_daemon_that_has_cleared_its_environment(rig):
    rig.start_agent()
    lease = rig.start(f"(env -i {program('setsid')} sleep 600 >/dev/null 2>&1 & echo $! > a); cp a pid; sleep 600")
    (pid,) = read_pids(rig.folder / "pid")
    rig.wait(lambda: psutil.Process(pid).name() == "sleep")
    rig.abort(lease)
    assert not alive(pid)


def test_a_timeout_fails_the_run(shared):
    report, _ = shared.run("sleep 600", timeout_micros=SECOND // 10)
    assert (report.status, report.outcome.reason) == (Run.STATUS_FAILED, "timed out after 0.1 s")


def test_a_process_may_clean_up_after_sigterm_and_is_aborted_all_the_same(shared):
    lease = shared.start("trap 'echo bye; exit 0' TERM; echo ready; while :; do sleep 0.05; done")
    shared.wait(lambda: shared.output(lease) == b"ready\n")
    assert shared.abort(lease).status == Run.STATUS_ABORTED
    assert shared.output(lease).endswith(b"bye\n")


def test_what_a_run_leaves_in_the_background_lives_on_and_may_still_print(shared, tmp_path):
    os.mkfifo(tmp_path / "go")
    report, output = shared.run("(read x < go; head -c 999999 /dev/zero && touch done) & echo hi", cwd=str(tmp_path))
    assert (report.status, output) == (Run.STATUS_COMPLETED, b"hi\n")
    (tmp_path / "go").write_text("\n")
    shared.wait((tmp_path / "done").exists)


def test_a_lease_that_is_sent_twice_starts_one_process(shared, tmp_path):
    lease = shared.start("echo $$ >> pids; exec sleep 600", cwd=str(tmp_path))
    shared.send(leases=[lease])
    shared.run("true")
    read_pids(tmp_path / "pids")
    shared.abort(lease)
    assert len(read_pids(tmp_path / "pids")) == 1


def test_runs_leave_no_descriptors_behind(shared):
    agent = psutil.Process(shared.agent.pid)
    before = agent.num_fds()
    leases = [shared.make_lease(command) for command in ("echo a", ["no-such-program"]) * 30]
    shared.send(leases=leases)
    for lease in leases:
        shared.report(lease)
    shared.wait(lambda: agent.num_fds() <= before)


def test_a_flood_keeps_its_start_and_end_and_marks_the_cut(rig):
    rig.start_agent()
    memory = psutil.Process(rig.agent.pid).memory_info
    before = memory().rss
    _, output = rig.run("echo first; head -c 400000000 /dev/zero; echo last")
    assert output.startswith(b"first\n") and output.endswith(b"last\n")
    marker = f"\n[oncue: {400_000_011 - (16 << 20):,} bytes of output were cut here]\n".encode()
    assert marker in output
    assert len(output) == (16 << 20) + len(marker)
    assert memory().rss - before < 100 << 20


def test_a_secret_printed_in_two_writes_is_masked_and_short_ones_are_not(shared, tmp_path):
    os.mkfifo(tmp_path / "go")
    command = """printf 'the key is hunt'; read x < go; echo er2-pw; echo '["a hunter2-pw"]' > "$ONCUE_RESULT" """
    lease = shared.start(command, secrets=["hunter2-pw\n", "the", ""], cwd=str(tmp_path))
    shared.wait(lambda: shared.output(lease) == b"the key is ")
    (tmp_path / "go").write_text("\n")
    assert shared.report(lease).outcome.result == '["a ***"]'
    assert shared.output(lease) == b"the key is ***\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")
def test_a_job_runs_as_an_allowed_user_with_its_home_and_groups(rig):
    nobody = pwd.getpwnam("nobody")
    rig.start_agent("--allow-user", "nobody")
    rig.attachments["payload"] = [b"5"]
    command = 'id -u; id -G; echo $HOME; cp "$ONCUE_PAYLOAD" "$ONCUE_RESULT"'
    report, output = rig.run(command, user="nobody", cwd="/", inputs=Inputs(attachments=["payload"]))
    assert output.decode().split() == [str(nobody.pw_uid), str(nobody.pw_gid), nobody.pw_dir]
    assert report.outcome.result == "5"


def test_only_scripts_in_refuses_all_other_work(rig):
    script(rig.folder / "jobs/ok", "echo $REGION # also INPUT_PATH, and PYTHONSTARTUP")
    script(rig.folder / "other/bad", "touch ran")
    rig.start_agent("--only-scripts-in", "jobs")
    assert rig.run(script="ok", params={"REGION": "eu", "INPUT_PATH": "a"})[1] == b"eu\n"
    refused = [
        {"run": "touch ran"},
        {"call": "os:getpid"},
        {"script": "bad", "folder": "other"},
        {"script": "ok", "cwd": "other"},
        *({"script": "ok", "env": {name: "x"}} for name in ("LD_PRELOAD", "BASH_ENV", "PATH", "BASH_FUNC_echo%%")),
        {"script": "ok", "params": {"PYTHONSTARTUP": "x"}},
        {"script": "ok", "env": {"SOME_TOOLS_HOOK": "x"}},
        {"script": "ok", "params": {"REGIO": "x"}},
        {"script": "ok", "inputs": Inputs(env={"ONCUE_CA_FILE": "x"})},
        {"script": "ok", "inputs": Inputs(params={"NODE_OPTIONS": "x"})},
        {"script": "ok", "inputs": Inputs(env={"ENV": "x"})},
    ]
    for job in refused:
        assert "runs only scripts" in rig.run(**job)[0].outcome.reason, job
    assert "could make a script run other code" in rig.run(script="ok", env={"BASH_ENV": "x"})[0].outcome.reason
    watch = {"id": "w", "watch": {"program": {"line": "touch ran"}}}
    assert "runs only scripts" in rig.ask(probe=watch).reading.error
    assert "runs only scripts" in rig.ask(probe={"id": "f", "watch": {"folder": {"path": "other"}}}).reading.error
    rig.send(watches=[watch])
    assert "runs only scripts" in rig.wait(lambda: rig.readings)[0].readings["w"].error
    assert "runs only scripts" in rig.ask(scripts_in="other").error
    assert not (rig.folder / "ran").exists()


def test_a_watch_is_probed_and_read(shared):
    watch = {"program": {"items": [sys.executable, "-c", "print(7)"]}, "every": {"seconds": 60}}
    job = {"id": "w", "watch": watch | {"timeout": {"seconds": 60}, "timezone": "UTC"}}
    assert shared.ask(probe=job).reading.value.number == 7
    shared.send(watches=[job])
    assert shared.wait(lambda: shared.readings)[0].readings["w"].value.number == 7
    shared.send(forget_watches=["w"])


def test_a_stopped_process_is_woken_to_be_aborted(shared, tmp_path):
    lease = shared.start("echo $$ > pid; exec sleep 600", cwd=str(tmp_path))
    os.kill(*read_pids(tmp_path / "pid"), signal.SIGSTOP)
    assert shared.abort(lease).outcome.exit_code == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    ("text", "mode", "hint"),
    [
        (b"#!/bin/sh\n", 0o644, "chmod +x"),
        (b"echo hi\n", 0o755, "#!/bin/sh"),
        (b"#!/bin/sh\r\necho hi\r\n", 0o755, "Windows line endings"),
    ],
)
def test_a_script_that_cannot_start_says_how_to_mend_it(shared, tmp_path, text, mode, hint):
    script = tmp_path / "job.sh"
    script.write_bytes(text)
    script.chmod(mode)
    assert hint in shared.run(run=["./job.sh"], cwd=str(tmp_path))[0].outcome.reason


@pytest.mark.parametrize(
    "redirect",
    [
        "exec > >(tee -a log) 2>&1",
        "exec > >(sleep 1.2; tee -a log) 2>&1",
        "exec > >(sort -n) 2> >(cat)",
        'exec > >(while read line; do sleep 0.01; echo "$line"; done) 2>&1',
        "exec > >(tee -a log) 2>&1; (while [ -e log ] || [ ! -e done ]; do sleep 0.2; done) &",
    ],
)
def test_what_a_filter_prints_after_the_script_has_ended_is_kept(shared, tmp_path, redirect):
    leases = [shared.start(f"#!/bin/bash\n{redirect}\nseq 40; exit 1", cwd=str(tmp_path)) for _ in range(5)]
    try:
        for lease in leases:
            assert shared.report(lease).outcome.exit_code == 1
            assert shared.output(lease).split() == [b"%d" % n for n in range(1, 41)]
    finally:
        (tmp_path / "done").touch()
        (tmp_path / "log").unlink(missing_ok=True)


def test_a_daemon_that_keeps_printing_does_not_hold_the_run(shared, tmp_path):
    try:
        report, _ = shared.run("(until [ -e done ]; do echo x; sleep 0.01; done) &", cwd=str(tmp_path))
        assert report.status == Run.STATUS_COMPLETED
    finally:
        (tmp_path / "done").touch()


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("#!/bin/bash\na=(x y); echo ${a[1]}", b"y\n"),
        ("\n  #! /bin/sh -e\nprintf a; false; printf b", b"a"),
        (f"#!/usr/bin/env {sys.executable} -u\r\nimport sys\r\nprint(sys.stdin.read() or 7)", b"7\n"),
        ("echo '#!/bin/bash'", b"#!/bin/bash\n"),
    ],
)
def test_text_that_names_its_interpreter_is_run_by_it(shared, text, output):
    assert shared.run(text)[1] == output
    assert not list(shared.folder.glob("data/agents/*/supervisor/jobs/oncue-*"))


def test_a_job_has_default_signals_under_nohup(rig):
    ignored = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1)
    before = {number: signal.signal(number, signal.SIG_IGN) for number in ignored}
    try:
        rig.start_agent()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    for number in ignored:
        assert rig.run(f"kill -{number:d} $$")[0].outcome.exit_code == 128 + number


def test_a_working_folder_that_becomes_a_link_never_leads_outside(rig):
    script(rig.folder / "jobs/where", "pwd -P")
    inside, link, spare = (rig.folder / "jobs" / name for name in ("inside", "link", "spare"))
    inside.mkdir()
    link.symlink_to(inside)
    rig.start_agent("--only-scripts-in", "jobs")
    assert rig.run(script="where", cwd=str(link))[1].strip() == bytes(inside.resolve())
    leases = [rig.start(script="where", cwd=str(link)) for _ in range(100)]
    while len(rig.reports) <= len(leases):
        for target in (inside, rig.folder):
            spare.symlink_to(target)
            spare.replace(link)
    assert {rig.output(lease).strip() for lease in leases} <= {b"", bytes(inside.resolve())}
    assert "runs only scripts" in rig.run(script="where", cwd=str(link))[0].outcome.reason
