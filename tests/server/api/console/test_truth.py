"""No page says what is not so."""

import re
from datetime import UTC

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support.console import Visitor, press, token_of, words
from tests.support.waiting import wait_until


def test_why_with_a_date_alone_answers_for_the_day(admin, module_cluster):
    module_cluster.apply("tasks: {dated: {run: 'true'}}")
    run = module_cluster.run("dated")
    text = words(admin.get("/tasks/dated/why", params={"at": f"{run.created_at.astimezone(UTC):%Y-%m-%d}"}))
    assert re.search(rf"On that day.*[Rr]un {run.id}\b", text)


def test_why_quotes_only_the_last_state_of_a_progress_bar(admin, module_cluster):
    module_cluster.apply(r"""tasks: {barred: {run: 'printf "began\r\n10%%\r50%%\r\nno space\n"; false'}}""")
    text = admin.get(f"/runs/{module_cluster.run('barred').id}").text
    assert re.findall("<samp>(.*?)</samp>", text) == ["began", "50%", "no space"]


def test_a_download_separates_attempts_and_a_task_between_them_is_not_said_never_to_have_run(admin, module_cluster):
    module_cluster.apply("""
        tasks:
          twice: {run: printf try; exit 1, retries: 1, retry_delay: 0s}
          between: {run: 'false', retries: 1, retry_delay: 1h}
    """)
    assert admin.get(f"/runs/{module_cluster.run('twice').id}/output").text == "try\n── attempt 2 ──\ntry"
    run = module_cluster.client.run("between")
    wait_until(lambda: module_cluster.client.get_run(run.id).attempts)
    assert not re.search("never run|No run has started", words(admin.get("/tasks/between")))


def test_live_output_says_when_it_has_reached_its_limit(page, module_cluster):
    script = "head -c 16000000 /dev/zero | tr '\\0' x; until test -e enough; do sleep 0.1; done; echo the end"
    page.goto(f"/runs/{module_cluster.client.submit(script).id}")
    expect(page.get_by_text("Live output has stopped")).to_be_visible()
    expect(page.get_by_text("Only the end is shown")).to_be_hidden()
    (module_cluster.work / "enough").touch()
    expect(page.get_by_text("Only the end is shown")).to_be_visible()
    expect(page.get_by_text("Live output has stopped")).to_be_hidden()


def test_a_download_that_is_cut_short_fails(module_cluster):
    run = module_cluster.client.wait(module_cluster.client.submit("head -c 16000000 /dev/zero").id)
    token = token_of(module_cluster, "dora", "viewer")
    with (
        Visitor(module_cluster.server.http_url) as visitor,
        visitor.sign_in(token).stream("GET", f"/runs/{run.id}/output") as download,
    ):
        module_cluster.client.delete_user("dora")
        with pytest.raises(httpx2.RemoteProtocolError):
            download.read()


def test_the_graph_has_whole_names_and_knows_a_shared_trigger(admin, module_cluster):
    module_cluster.apply("""
        triggers: {broke: {after_failure: a-task-with-quite-a-long-name}}
        tasks:
          a-task-with-quite-a-long-name: {run: 'true'}
          siren: {run: 'true', triggers: [broke]}
    """)
    answer = admin.get("/tasks/siren")
    assert re.findall(r'class="edge ([^"]+)"', answer.text) == ["failure"]
    assert ">a-task-with-quite-a-long-name</text>" in answer.text


def test_a_queue_numbers_only_runs_that_wait_for_their_turn_and_shows_what_is_coming(admin, module_cluster):
    module_cluster.apply("""
        queues: {line: {}}
        tasks: {yearly: {run: 'true', queue: line, triggers: [{schedule: {cron: '@yearly'}}]}}
    """)
    waiting = module_cluster.client.submit("true", queue="line", priority=1, trigger_path="/no/such/file").id
    free = module_cluster.client.submit("true", queue="line").id
    answer = admin.get("/queues/line")
    rows = re.findall(r'<tr data-id="(\d+)".*?place none">(\d*)<', answer.text, re.DOTALL)
    assert rows == [(str(free), "1"), (str(waiting), "")]
    assert re.search("Coming.*yearly", words(answer))


def test_a_purge_counts_first_and_deletes_only_what_it_counted(page, module_cluster):
    module_cluster.apply("tasks: {purged: {run: 'true'}}")
    module_cluster.run("purged")
    page.goto("/purge?task=purgd&older_than=")
    press(page, "Count them")
    expect(page.get_by_role("alert")).to_contain_text('did you mean "purged"')
    page.get_by_label("Task", exact=True).fill("purged")
    press(page, "Count them")
    expect(page.locator("#review")).to_contain_text("1 run would be deleted")
    later = module_cluster.run("purged")
    press(page, "Purge")
    expect(page.get_by_text("Purged 1 run.")).to_be_visible()
    assert [run.id for run in module_cluster.client.runs(task="purged")] == [later.id]
    assert module_cluster.client.audit()[0].subject == "all finished runs of task purged"
    page.goto("/purge?status=held")
    press(page, "Count them")
    expect(page.get_by_role("alert")).to_contain_text("Only finished runs are purged")


def test_a_viewer_sees_neither_the_queues_nor_the_counts_of_other_projects(module_cluster):
    module_cluster.apply("{project: hr, queues: {payroll: {}, common: {projects: [sales]}}}")
    module_cluster.add_agent(queues=["payroll", "common"])
    module_cluster.client.submit("true", queue="common", project="hr", hold=True)
    token = token_of(module_cluster, "sam", "viewer", "sales")
    client = module_cluster.connect(token)
    assert [(queue.name, queue.held) for queue in client.queues()] == [("common", 0)]
    assert {name for agent in client.agents() for name in agent.queues} == {"common"}
    with Visitor(module_cluster.server.http_url) as visitor:
        assert re.search(r"Waiting\s*0", words(visitor.sign_in(token).get("/")))
        assert visitor.get("/new-task").status_code == 403


def test_a_run_on_a_dead_agent_is_not_shown_as_running(cluster):
    cluster.apply("tasks: {stranded: {run: sleep 600}}")
    run = cluster.client.run("stranded")
    wait_until(lambda: cluster.client.get_run(run.id).status == "running")
    cluster.agent.kill()
    wait_until(lambda: cluster.client.get_run(run.id).message.out_of_contact)
    with Visitor(cluster.server.http_url) as visitor:
        for path in ("/", "/tasks", "/runs", f"/runs/{run.id}"):
            text = visitor.sign_in(cluster.token).get(path).text
            assert "badge out-of-contact" in text and "badge running" not in text and "Nothing needs" not in text, path


def test_the_overview_lists_every_failure_until_it_is_dismissed(open_page, cluster):
    cluster.apply("tasks: {flaky: {run: test -e mended}}")
    cluster.run("flaky"), cluster.run("flaky")
    (cluster.work / "mended").touch()
    cluster.run("flaky")
    once = cluster.client.wait(cluster.client.submit("false", title="Once only").id)
    page = open_page(cluster)
    attention = page.get_by_role("region", name="Needs attention")
    expect(attention.get_by_role("listitem")).to_have_text(
        [re.compile("Once only"), re.compile("flaky.*1 earlier", re.S)]
    )
    press(attention, "Dismiss all")
    assert cluster.cli("failures", check=True).stdout.count("failed") == 1
    press(attention, f"Dismiss run {once.id}")
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()
    cluster.server.restart(kill=True)
    assert not cluster.client.failures()
    assert [entry.action for entry in cluster.client.audit()][:2] == ["dismiss", "dismiss"]


def test_a_page_says_beforehand_whose_task_it_is(admin, module_cluster):
    module_cluster.apply("tasks: {filed: {run: one}}", source="ops/tasks.yaml")
    assert "belongs to the file ops/tasks.yaml" in words(admin.get("/tasks/filed/trigger"))
    admin.save("/new-task", yaml="tasks: {handmade: {run: one}}")
    assert "undoes" not in words(admin.get("/tasks/handmade/yaml"))
