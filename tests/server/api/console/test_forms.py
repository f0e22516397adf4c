"""Forms, lists and streams, through plain HTTP."""

import html
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from oncue import taskfile
from oncue.server.api.console.forms import trigger as trigger_form
from oncue.server.api.console.forms.form import Form
from tests.support.console import Visitor, field, words
from tests.support.waiting import wait_until

# Each with the kind of form in which it opens.
TRIGGERS = {
    "schedule: {every: 1mo, weekdays: [last fri], at: ['08:00', '17:30'], calendar: de, if_closed: next}": "schedule",
    "schedule: {every: 70m, between: 22:00-06:00, restart: daily, missed: all, max_runs: 3}": "schedule",
    "schedule: {every: 2w, start: 2027-01-04 08:00, timezone: Asia/Tokyo, in_gap: skip, spread: 5m}": "schedule",
    "schedule: {every: 15s, from: completion}": "schedule",
    "schedule: {cron: '0 1 * * *'}": "schedule",
    "schedule: {once: 2030-01-01 10:00}": "schedule",
    "schedule: {continuously: true, weekdays: mon-fri}": "schedule",
    "schedule: {every: 1d, days: []}": "other",
    "schedule: {every: 1h, at: ':15'}": "schedule",
    "{schedule: {every: 10m}, if: [{dataset: d, where: [{column: c, above: 010}]}]}": "schedule",
    "{after: a, name: n, description: why not, enabled: false, only: {days: [1, last]}}": "after",
    "after_failure: a": "after_failure",
    "event: {}": "event",
    "event: {name: e, password: {secret: s}}": "event",
    "{all: [{after: a}, {event: e}], within: 2h}": "all",
    r"watch: {file: 'C:\reports\new', every: 5s}": "watch",
    "watch: {program: echo 1, initial: fire}": "watch",
    "watch: {folder: {path: in, pattern: ['*.csv', '*.txt'], recursive: true}}": "watch",
    "watch: {folder: {path: in, pattern: ['a,b']}}": "other",
    "watch: {xml: {url: 'http://x', path: '//a:b', namespaces: {a: 'urn:x=1'}}}": "watch",
    "{all: [{watch: {file: f}}, shared-one, {after_failure: b}]}": "all",
    "{all: [{after: a}, {watch: {sql: {connection: c, table: t}}}]}": "all",
    "{all: [{after: a, name: n}, {event: {name: e, password: {secret: s}}}]}": "all",
    "{schedule: {every: 1h}, if: [{script: s.py}, {dataset: d, things: [a]}]}": "schedule",
    "{schedule: {every: 10m}, if: [{dataset: d}]}": "schedule",
    "orders-changed": "shared",
}


@pytest.mark.parametrize(("text", "kind"), TRIGGERS.items())
def test_a_trigger_comes_back_from_its_form_unchanged(text, kind):
    trigger = taskfile.parse(f"tasks:\n  t:\n    triggers:\n    - {text}".encode()).definitions.tasks[0].triggers[0]
    form = Form(trigger_form.fill(trigger).items())
    assert form["kind"] == kind
    assert trigger_form.read(form) == trigger


def command_of(cluster, task):
    return cluster.client.export(tasks=[task]).tasks[0].run.line


def test_yaml_is_saved_only_after_the_dry_run_of_that_very_text(admin, module_cluster):
    module_cluster.apply("tasks: {edited: {run: one}, bystander: {run: other}}")
    path = "/tasks/edited/yaml"
    text = field(admin.get(path), "yaml")
    unchecked = admin.send_form(path, yaml=text.replace("one", "two"), version=1, step="save")
    assert "changed task edited: run" in words(unchecked)
    assert "bystander" not in unchecked.text
    admin.send_form(
        path, yaml=text.replace("one", "three"), version=1, step="save", checked=field(unchecked, "checked")
    )
    assert command_of(module_cluster, "edited") == "one"
    lines = text.replace("one", "|\n      a\n      b").replace("\n", "\r\n")
    assert admin.save(path, yaml=lines, version=1).headers["location"] == "/tasks/edited"
    assert command_of(module_cluster, "edited") == "a\nb\n"


def test_an_edit_keeps_the_tasks_owner(admin, module_cluster):
    def suspended_by_its_file():
        module_cluster.apply("tasks: {}", owner="file")
        return module_cluster.client.get_task("owned").suspended

    module_cluster.apply("tasks: {owned: {run: one}}", owner="file")
    admin.save("/tasks/owned/trigger", kind="event", version=1)
    assert suspended_by_its_file()
    version = field(admin.get("/tasks/owned/yaml"), "version")
    admin.save("/tasks/owned/yaml", yaml="tasks: {owned: {run: two}}", version=version)
    assert command_of(module_cluster, "owned") == "two"
    assert suspended_by_its_file()


def test_an_edit_of_what_has_changed_meanwhile_is_refused_and_keeps_the_text(admin, module_cluster):
    module_cluster.apply("tasks: {raced: {run: one}}")
    module_cluster.apply("tasks: {raced: {run: theirs}}")
    mine = "tasks: {raced: {run: mine}}"
    for path in ("/tasks/raced/yaml", "/new-task"):
        answer = admin.send_form(path, yaml=mine, version=1, step="check")
        assert (answer.status_code, field(answer, "yaml")) == (409, mine)
    answer = admin.send_form("/tasks/raced/trigger", kind="after", after="typed", version=1, step="check")
    assert (answer.status_code, field(answer, "after")) == (409, "typed")
    assert command_of(module_cluster, "raced") == "theirs"

    run = module_cluster.client.submit("true", hold=True)
    module_cluster.client.edit(run.id, title="theirs")
    answer = admin.send_form(f"/runs/{run.id}/edit", title="mine", version=0)
    assert (answer.status_code, field(answer, "title")) == (409, "mine")
    assert module_cluster.client.get_run(run.id).title == "theirs"


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        ("tasks:\n  a:\n    run: x\n    retrys: 2", 400, "YAML:4"),
        ("tasks:\n  a:\n    run: x\n    needs: [ghost]", 400, "YAML:4"),
        ("\ntasks: [", 400, "YAML:"),
        ("#" * (256 << 10) + "\ntasks: {}", 413, "256 KiB"),
    ],
    ids=["key", "meaning", "syntax", "size"],
)
def test_wrong_yaml_is_kept_and_its_fault_named(admin, text, status, said):
    answer = admin.send_form("/new-task", yaml=text, step="check")
    assert (answer.status_code, field(answer, "yaml")) == (status, text)
    assert said in words(answer)


def test_a_form_sent_twice_makes_one_run_and_a_repeat_makes_a_task(admin, module_cluster):
    fields = {"action": "command", "command": "true", "hold": 1, "priority": 3, "trigger_path": "/flag"}
    for _ in range(2):
        assert admin.send_form("/queues/default/add", title="twice", key="k", **fields).status_code == 303
    (run,) = [run for run in module_cluster.client.runs(status="held") if run.title == "twice"]
    assert (run.priority, run.trigger_path) == (3, "/flag")
    made = admin.send_form("/queues/default/add", title="again", repeat="weekdays", weekdays="mon", at="6:30", **fields)
    assert made.headers["location"] == "/tasks/again"
    task = module_cluster.client.get_task("again")
    assert not task.enabled
    assert re.search("Monday.*06:30|06:30.*Monday", task.triggers[0].summary)


def test_a_queue_lists_runs_in_start_order_with_reasons_and_is_paused_and_purged(admin, module_cluster):
    module_cluster.apply("queues: {ordered: {}}")
    client = module_cluster.client
    ids = [client.submit("true", queue="ordered", **how).id for how in ({"hold": True}, {}, {"priority": 1})]
    admin.send_form("/queues/ordered/state", state="paused")
    answer = admin.get("/queues/ordered")
    assert [int(found) for found in re.findall(r'<tr data-id="(\d+)"', answer.text)] == ids[::-1]
    assert re.search("ready.*paused.*ready.*paused.*Held until", words(answer))
    client.cancel(ids[:2])
    counted = admin.send_form("/purge", queue="ordered")
    admin.send_form("/purge", queue="ordered", step="purge", checked=field(counted, "checked"))
    assert "Purged 2 runs" in admin.get("/runs").text
    assert [run.id for run in client.runs(queue="ordered")] == ids[2:]


def test_a_task_shows_a_partial_all_a_watchs_value_and_its_neighbours(admin, module_cluster):
    module_cluster.apply("""
        tasks:
          first: {run: 'true'}
          joined:
            run: 'true'
            triggers: [{all: [{after: first}, {event: rates}]}, {watch: {program: echo 41}}]
          alarm: {run: 'true', triggers: [{after_failure: joined}]}
    """)
    module_cluster.run("first")
    module_cluster.server.wait_until(lambda: "Stored value 41" in words(admin.get("/tasks/joined")))
    answer = admin.get("/tasks/joined")
    assert re.search("happened After first completes.*missing When the event rates", words(answer))
    assert sorted(re.findall(r'class="edge (\w+)"', answer.text)) == ["failure", "starts", "starts", "starts"]
    admin.send_form("/tasks/joined/probe", trigger="watch")
    assert "read 41, which would not fire" in admin.get("/tasks/joined").text
    admin.send_form("/tasks/joined/reset", trigger="all")
    assert "missing After first completes" in words(admin.get("/tasks/joined"))
    assert admin.send_form("/tasks/first/delete").status_code == 409
    assert admin.send_form("/tasks/alarm/delete").status_code == 303


def test_the_timeline_draws_runs_left_of_now_firings_right_of_it_and_the_rest_as_a_band(cluster):
    start = datetime.now(UTC) + timedelta(hours=6)
    cluster.apply(f"""
        tasks:
          seldom: {{run: 'false', triggers: [{{schedule: {{every: 12h, start: {start:%Y-%m-%d %H:%M:%S}}}}}]}}
          often: {{run: 'true', queue: idle, triggers: [{{schedule: {{every: 1m}}}}]}}
        queues: {{idle: {{}}}}
    """)
    cluster.run("seldom")
    with Visitor(cluster.server.http_url) as visitor:
        _, often, seldom = visitor.sign_in(cluster.token).get("/").text.split('class="lane-name"')
    marks = [(kind, float(x)) for kind, x in re.findall(r'class="mark (\w+)" x="([\d.]+)%"', seldom)]
    first, second = (x for kind, x in marks if kind == "planned")
    assert 49 < dict(marks)["failed"] < 50 <= first <= 75
    assert second - first == pytest.approx(25, abs=0.02)
    assert ("band planned" in often, "band" in seldom) == (True, False)


def test_a_busy_lane_of_the_timeline_keeps_its_older_failures_and_shows_what_is_running(admin, module_cluster):
    module_cluster.apply("""
        project: lanes
        queues: {unserved: {}}
        tasks: {busy: {run: 'false'}, long: {run: sleep 600}}
    """)
    failed, running = module_cluster.run("lanes/busy"), module_cluster.client.run("lanes/long")
    module_cluster.apply("{project: lanes, tasks: {busy: {run: 'false', queue: unserved, overlap: allow}}}")
    module_cluster.client.run_many("lanes/busy", [None] * 350)
    wait_until(lambda: f"Run {running.id}: running, " in admin.get("/?project=lanes").text)
    _, busy, _ = admin.get("/?project=lanes").text.split('class="lane-name"')
    assert f"Run {failed.id}: failed, " in busy
    assert float(re.search(r'band past" x="([\d.]+)%', busy)[1]) > 49  # it had no runs earlier in the day
    module_cluster.client.abort([running.id])


def test_a_preview_that_arrives_after_the_save_leaves_its_notice(admin, module_cluster):
    module_cluster.apply("tasks: {noticed: {run: 'true'}}")
    typed = {"kind": "schedule", "repeat": "d", "count": "1", "version": "1"}
    admin.save("/tasks/noticed/trigger", **typed)
    admin.send_form("/tasks/noticed/trigger", step="preview", **typed)
    assert "Saved." in words(admin.get("/tasks/noticed"))


def test_a_runs_page_gives_every_time_in_its_tasks_zone(admin, module_cluster):
    module_cluster.apply("tasks: {eastern: {run: 'true', timezone: Asia/Tokyo}}")
    text = words(admin.get(f"/runs/{module_cluster.run('eastern').id}"))
    assert set(re.findall(r"\d\d:\d\d:\d\d ([A-Z]{3})", text)) == {"JST"}


def test_the_overview_leads_to_all_that_fail_and_shows_what_ran_before_what_waits(cluster):
    task = {"run": "false", "triggers": [{"event": "go"}]}
    cluster.apply(json.dumps({"tasks": {f"t{number}": task for number in range(7)}}))
    cluster.client.fire("go", wait=60)
    cluster.client.submit("true", hold=True, title="Still held")
    with Visitor(cluster.server.http_url) as visitor:
        text = words(visitor.sign_in(cluster.token).get("/"))
    assert "All 7 failing tasks" in text and "Still held" not in text


def test_purging_from_a_filtered_list_keeps_its_filter(admin):
    address = re.search(r'href="(/purge[^"]*)"', admin.get("/runs?status=failed&queue=default").text)[1]
    form = admin.get(html.unescape(address))
    assert '<option value="failed" selected' in form.text and field(form, "queue") == "default"


def test_a_refused_run_names_its_task_as_written_and_can_be_forced_from_the_same_form(admin, module_cluster):
    module_cluster.apply("tasks: {gate: {run: 'true'}, gated: {run: 'true', needs: [gate]}}")
    key = field(admin.get("/tasks/gated"), "key")
    refused = admin.send_form("/tasks/gated/run", key=key)
    assert "gated was not run" in words(refused) and field(refused, "key") == key
    assert admin.send_form("/tasks/gated/run", key=key, force=1).headers["location"].startswith("/runs/")


def test_a_watch_that_cannot_be_read_is_not_told_as_good_news(admin, module_cluster):
    module_cluster.apply("tasks: {unread: {run: 'true', triggers: [{watch: {program: exit 4}}]}}")
    admin.send_form("/tasks/unread/probe", trigger="watch")
    assert re.search('note bad"[^>]*>Agent [^<]* could not read it', admin.get("/tasks/unread").text)


def test_a_stopped_agent_is_forgotten_and_the_audit_trail_says_so(admin, module_cluster):
    module_cluster.add_agent(name="leaver").stop()
    module_cluster.server.wait_until(lambda: "Forget" in admin.get("/agents").text)
    admin.send_form("/agents/forget", agent=field(admin.get("/agents?search=leaver"), "agent"))
    assert "leaver" not in admin.get("/agents").text
    assert "admin forget agent leaver" in re.sub(r"(<[^>]*>|\s)+", " ", admin.get("/audit").text)


def test_paging_keeps_the_search_and_gives_each_task_once(admin, module_cluster):
    names = [f"paged-{number:03}" for number in range(120)]
    module_cluster.apply(json.dumps({"tasks": {name: {"run": "true"} for name in names}}))
    seen, onward = [], ["?search=PAGED"]
    while onward:
        text = admin.get("/tasks" + html.unescape(onward[0])).text
        seen += re.findall(r'<tr data-id="([^"]+)"', text)
        onward = re.findall(r'rel="next" href="([^"]+)"', text)
    assert seen == names


def test_output_resumes_where_it_broke_off_and_downloads_as_bytes(admin, module_cluster):
    run = module_cluster.client.wait(module_cluster.client.submit(r"printf 'h\303\251llo\377'").id)
    stream = admin.get(f"/runs/{run.id}/follow", headers={"Last-Event-ID": "1:1"}).text
    assert "".join(map(json.loads, re.findall("data: (.*)", stream))) == "éllo\ufffd"
    download = admin.get(f"/runs/{run.id}/output")
    assert download.content == b"h\xc3\xa9llo\xff"
    assert download.headers["content-disposition"].startswith("attachment")


def test_odd_input_is_refused_in_words(admin, module_cluster):
    module_cluster.apply("tasks: {odd: {run: 'true'}}")
    run, huge = module_cluster.client.submit("true", hold=True).id, "9" * 30
    pages = [f"/runs/{huge}", "/runs/x", "/runs?page=x", "/runs?status=x", "/tasks?state=x", "/tasks?search=%ff"]
    pages += ["/tasks/%00", "/tasks/odd/why?at=0001-01-01", "/tasks/odd/trigger?place=7", f"/runs/{run}/follow?from=x"]
    answers = [admin.get(path) for path in pages]
    answers += [
        admin.send_form("/steer", step="hold"),
        admin.send_form("/steer", step="melt", id=run),
        admin.send_form("/queues/default/state", state="x"),
        admin.send_form("/queues/default/add", action="command", command="true", priority=huge),
        admin.send_form("/queues/default/add", action="command", command="true", repeat="every", every="soon"),
        admin.send_form(f"/runs/{run}/edit", version="x"),
        admin.send_form("/purge", older_than="x"),
        admin.send_form("/tasks/odd/trigger", kind="other", more="[", version=1, step="check"),
        admin.send_form("/tasks/odd/trigger", kind="watch", watch="# nothing", version=1, step="check"),
        admin.send_form("/tasks/odd/trigger", kind="schedule", repeat="d", count="x", version=1, step="check"),
    ]
    for answer in answers:
        assert answer.status_code in (400, 404), answer.url
        assert 'role="alert"' in answer.text
    assert "Traceback" not in module_cluster.server.log
