"""Through a real server and agent, to a real mail server and web hooks."""

import json
import re

import pytest

from tests.support.services.web import Web
from tests.support.waiting import wait_until


@pytest.fixture
def shared(module_cluster):
    return module_cluster


def why(cluster, task):
    return "\n".join(cluster.client.why(task))


def test_a_failure_and_the_recovery_reach_mail_and_a_hook_with_the_end_of_the_output(shared, mailbox, hook):
    shared.apply(f"""
        tasks:
          load:
            title: Load <orders>
            run: seq 5000; printf '\\033[31mdisk full\\033[0m\\n'; test -e mended
            notify: [{{to: "{mailbox.url}"}}, {{on: [failed, recovered], to: "{hook.url}"}}]
    """)
    run = shared.run("load")
    (shared.work / "mended").touch()
    shared.run("load")
    assert hook.titles(2) == ["Load <orders> failed", "Load <orders> recovered"]
    assert [message["type"] for message in hook.messages] == ["failure", "success"]
    (mail,) = mailbox.wait()
    text = mail.text
    assert mail["Subject"] == "Load <orders> failed" and text.startswith(f"Run {run.id} failed on agent agent-1: ")
    assert text.endswith("5000\ndisk full") and len(text) < 2500


def test_a_task_that_only_notifies_and_one_that_is_late_need_no_agent(shared, hook):
    shared.apply(f"""
        queues: {{unserved: {{}}}}
        defaults: {{queue: unserved}}
        tasks:
          never: {{run: a, expect: {{success_within: 1s}}, notify: [{{on: late, to: "{hook.url}"}}]}}
          remind: {{title: Close the books, description: It is month end., notify: [{{to: "{hook.url}"}}]}}
    """)
    assert hook.titles(1) == ["never became late"]
    assert "never is late: no run has completed since" in why(shared, "never")
    shared.run("remind")
    assert hook.titles(2)[1] == "Close the books" and hook.messages[1]["message"].startswith("It is month end.\n")


def test_an_imported_crontab_mails_what_a_job_printed_and_nothing_for_a_silent_one(shared, mailbox):
    crontab = shared.work / "crontab"
    crontab.write_text("MAILTO=ann@example.com\nMAILFROM=cron@example.com\n@yearly uniq\n@yearly echo all is well\n")
    shared.apply(shared.cli("import", "crontab", crontab, "--mail", mailbox.server, check=True).stdout)
    shared.run("crontab-uniq")
    shared.run("crontab-echo")
    (mail,) = mailbox.wait()
    assert mail.recipients == ["ann@example.com"] and "cron@example.com" in mail["From"]
    assert mail.text.endswith("Output:\nall is well")


def test_a_bad_address_is_refused_at_apply_with_its_line(shared):
    (shared.work / "bad.yaml").write_text("tasks:\n  bad:\n    run: a\n    notify:\n      - to: slack://hush\n")
    done = shared.cli("apply", "bad.yaml")
    assert done.returncode == 2 and "bad.yaml:5: `to` cannot be used" in done.stderr and "hush" not in done.stderr
    assert "bad" not in [task.name for task in shared.client.tasks()]


def test_an_address_set_as_a_secret_is_checked_when_sending_and_can_be_mended(shared, hook):
    shared.client.set_secret("pager", "syslog://")
    shared.apply("tasks: {paged: {run: 'false', notify: [{to: {secret: pager}}]}}")
    shared.run("paged")
    wait_until(lambda: "server's own machine" in why(shared, "paged"))
    shared.client.set_secret("pager", hook.url)
    assert hook.titles(1) == ["paged failed"]


def test_a_flood_of_failures_is_a_few_messages_that_count_them_all(shared, hook):
    notify = f'[{{on: [failed, recovered], to: "{hook.url}"}}]'
    shared.apply(f"tasks: {{flood: {{run: test -e dry, notify: {notify}}}}}")
    for run in [shared.client.run("flood") for _ in range(100)]:
        shared.client.wait(run.id, timeout=60)
    (shared.work / "dry").touch()
    shared.run("flood")
    wait_until(lambda: "recovered" in hook.titles(1)[-1])
    titles = hook.titles(1)
    assert len(titles) <= 6
    assert len(titles) + sum(int(count) for title in titles for count in re.findall(r"(\d+) earlier", title)) == 101


def test_a_crowd_of_failures_reaches_one_address_as_one_message_also_after_a_kill(cluster, new_hook):
    down, names = new_hook(), [f"t{number}" for number in range(30)]
    task = {"run": "echo no database; false", "triggers": [{"event": "go"}], "notify": [{"to": down.url}]}
    cluster.apply(json.dumps({"tasks": dict.fromkeys(names, task)}))
    cluster.client.fire("go", wait=60)
    cluster.server.kill()
    down.open()
    cluster.server.start()
    assert down.titles(1) == ["30 tasks failed"]
    text = down.messages[0]["message"]
    assert sorted(re.findall(r"(t\d+) \(run \d+\)", text)) == sorted(names)
    assert text.count("Output:\nno database") == 10
    wait_until(lambda: not any(re.search("is being sent|waits its turn", why(cluster, name)) for name in names))
    assert len(down.messages) == 1


def test_taking_a_receiver_off_its_task_drops_what_waits(shared, new_hook):
    shared.apply(f"tasks: {{dropped: {{run: 'false', notify: [{{to: '{new_hook().url}'}}]}}}}")
    shared.run("dropped")
    shared.apply("tasks: {dropped: {run: 'false'}}")
    wait_until(lambda: any("address has been removed" in each.reason for each in shared.client.decisions("dropped")))


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_kill_loses_neither_a_due_notice_nor_that_a_running_task_has_printed(cluster, new_hook):
    down, up = new_hook(), new_hook().open()
    cluster.apply(f"""
        tasks:
          broken: {{run: echo oh no; false, notify: [{{to: "{down.url}"}}]}}
          slow:
            run: echo early; until test -e go; do sleep 0.05; done
            notify: [{{on: output, to: "{up.url}"}}]
    """)
    slow = cluster.client.run("slow")
    cluster.run("broken")
    wait_until(lambda: cluster.client.output(slow.id))
    wait_until(lambda: "the connection was refused" in why(cluster, "broken"))
    cluster.server.kill()
    down.open()
    cluster.server.start()
    (cluster.work / "go").touch()
    assert down.titles(1) == ["broken failed"] and down.messages[0]["message"].endswith("oh no")
    assert up.titles(1) == ["slow printed output"] and up.messages[0]["message"].endswith("early")


def test_dead_receivers_delay_nothing_not_even_the_exit_and_are_not_quoted(cluster, new_hook):
    hanging, failing, sound = (new_hook().open() for _ in range(3))
    hanging.hangs, failing.status = True, 500
    notify = ", ".join(f'{{to: "{hook.url}"}}' for hook in (hanging, failing, sound))
    cluster.apply(f"tasks: {{t: {{run: 'false', notify: [{notify}]}}}}")
    cluster.run("t")
    cluster.run("t")
    assert sound.titles(2) == ["t failed"] * 2
    wait_until(lambda: hanging.calls and failing.calls > 1)
    said = 'notification to the address in secret "task/t/notify-2" failed: it answered with the status 500'
    assert f"A {said}. It is tried again; 2 waiting." in why(cluster, "t") and "made no run" not in why(cluster, "t")
    assert cluster.server.log.count(said) == why(cluster, "t").count(said) == 1
    failing.status = 200
    assert failing.titles(2) == ["t failed"] * 2
    assert "hush" not in why(cluster, "t") + cluster.server.log
    assert cluster.server.stop() == 0 and not hanging.messages


def test_a_retry_goes_only_to_the_targets_that_lack_the_message(shared):
    topics = []

    def publish(request):
        topics.append(json.loads(request.body)["topic"])
        return (200 if topics[-1] == "good" or topics.count("flaky") > 1 else 500), {}

    with Web() as web:
        web.routes = {"/": publish}
        address = f"ntfy://127.0.0.1:{web.server_port}/good/flaky?mode=private&cto=60&rto=60"
        shared.apply(f'tasks: {{two-topics: {{notify: [{{to: "{address}"}}]}}}}')
        shared.run("two-topics")
        wait_until(lambda: topics.count("flaky") == 2 and "two-topics/notify again" in shared.server.log)
    assert sorted(topics) == ["flaky", "flaky", "good"]


@pytest.mark.parametrize("url", ["", "https://jobs.example.com"])
def test_a_run_that_awaits_approval_is_told_of_with_a_link(empty_cluster, hook, url):
    server = empty_cluster.add_server(*(["--console-url", f"{url}/"] if url else []))
    empty_cluster.apply(f'tasks: {{deploy: {{run: a, approval: true, notify: [{{on: approval, to: "{hook.url}"}}]}}}}')
    run = empty_cluster.client.run("deploy")
    assert hook.titles(1) == ["deploy awaits approval"]
    assert hook.messages[0]["message"].endswith(f"{url or server.http_url}/runs/{run.id}")
