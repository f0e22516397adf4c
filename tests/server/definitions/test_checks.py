import pytest
from hypothesis import HealthCheck, example, given, settings

from oncue.server.definitions import check
from oncue.v1.definitions_pb2 import Definitions
from tests.support.catalogs import FULL, NOW, errors, parse, warnings
from tests.support.messages import messages

AROUND = """
connections: {db: {url: "sqlite:///a.db"}, web: {url: "https://a.invalid"}}
datasets:
  rows: {connection: db, table: t, key: id, modified_by_column: who}
  view: {connection: db, query: select 1}
triggers: {nightly: {schedule: {at: "01:00"}}}
tasks:
  extract: {run: date}
"""


def checked(text):
    return check(parse(text) if isinstance(text, str) else text, timezone="UTC", now=NOW)


def only(found):
    assert len(found) == 1, found
    return next(iter(found.items()))


def test_a_file_with_everything_in_it_passes():
    assert checked(FULL).problems == []


@pytest.mark.parametrize(
    ("task", "path", "words"),
    [
        ("title: x", "", "needs one of `run`"),
        ("run: ' '", ".run", "empty"),
        ('run: "a\\0b"', ".run", "NUL"),
        ('run: [a, "\\0"]', ".run.1", "NUL"),
        ('run: a, env: {A: "\\0"}', ".env.A", "NUL"),
        ("run: a, priority: 0", ".priority", "from 1 (first) to 9"),
        ("run: a, priority: 10", ".priority", "not 10"),
        ("run: a, timeout: 0s", ".timeout", "more than zero"),
        ("run: a, lease: 4s", ".lease", "at least 5 s"),
        ("run: a, timezone: Mars/Olympus", ".timezone", "Mars/Olympus"),
        ("run: a, queue: defualt", ".queue", "did you mean 'default'?"),
        ("run: a, needs: [extrct]", ".needs.0", "did you mean 'extract'?"),
        ("run: a, args: x", ".args", "only with `script`"),
        ("script: a, args: 'x \"y'", ".args", "never closed"),
        ("script: ../a", ".script", "leads out"),
        ("script: /bin/a", ".script", "leads out"),
        ("script: 'C:\\a.exe'", ".script", "leads out"),
        ("call: 'jobs:run', user: ann", ".user", "runs in the agent's workers"),
        ("call: jobs.run", ".call", "module:name"),
        ("run: a, params: {a-b: x}", ".params.a-b", "not a valid parameter name"),
        ("run: a, params: {ONCUE_TASK: x}", ".params.ONCUE_TASK", "cannot begin"),
        ("run: a, params: {A: " + "x" * 65536 + "}", ".params", "64 KiB"),
        ("run: a, env: {A=B: x}", ".env.A=B", "environment variable"),
        ("run: a, env: {ONCUE_RUN_ID: x}", ".env.ONCUE_RUN_ID", "for each run"),
        ("run: a, notify: [{on: [failed]}]", ".notify.0", "needs `to`"),
        ("run: a, notify: [{to: ops@example.com}]", ".notify.0.to", "Apprise URL"),
        ("run: a, expect: {}", ".expect", "needs `success_within`"),
        ("run: a, expect: {done_by: ':15'}", ".expect.done_by", "time of day"),
        ("update: {dataset: rows}", ".update", "needs `set`"),
        ("update: {dataset: view, set: {a: b}}", ".update.dataset", "needs a `table`"),
        ("update: {dataset: rows, set: {id: b}}", ".update.set.id", "key"),
        ("update: {dataset: rows, set: {WHO: boss}}", ".update.set.WHO", "modified_by_column"),
        ("update: {dataset: rows, set: {a: b}, where: [{column: a}]}", ".update.where.0", "needs a test"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_in_a_task_is_named_at_its_key(task, path, words):
    where, message = only(errors(checked(f"{AROUND}  t: {{{task}}}")))
    assert where == f"tasks.t{path}"
    assert words in message


@pytest.mark.parametrize(
    ("trigger", "path", "words"),
    [
        ("{name: a}", "", "needs one of schedule"),
        ("nightyl", "", "did you mean 'nightly'?"),
        ("{after: Extract}", ".after", "did you mean 'extract'?"),
        ("{schedule: {cron: '* * * * * *'}}", ".schedule.cron", "every"),
        ("{schedule: {calendar: office}}", ".schedule.calendar", "no calendar 'office'"),
        ("{schedule: {}, only: {weekdays: mon}}", ".only", "inside `schedule`"),
        ("{after: extract, within: 1h}", ".within", "beside `all`"),
        ("{after: extract, if: [{dataset: rows}]}", ".if", "beside `schedule`"),
        ("{event: {name: a/b}}", ".event.name", "not a valid event name"),
        ("{event: {password: ''}}", ".event.password", "empty"),
        ("{all: []}", ".all", "at least one"),
        ("{all: [{schedule: {}}]}", ".all.0", "cannot be a member"),
        ("{all: [nightly]}", ".all.0", "cannot be a member"),
        ("{all: [{after: extract}, {after: extract}]}", ".all", "twice"),
        ("{all: [{after: extract}, {after_failure: extract}]}", ".all", "both outcomes"),
        ("{watch: {every: 1s}}", ".watch", "needs a source"),
        ("{watch: {file: a, every: 0s}}", ".watch.every", "at least"),
        ("{watch: {file: a, format: dd.mm.yyyy}}", ".watch.format", "strptime"),
        ("{watch: {folder: {recursive: true}}}", ".watch.folder", "needs `path`"),
        ("{watch: {sql: {connection: db, table: t}}}", ".watch.sql", "`table` and `column`"),
        ("{watch: {sql: {connection: web, query: q}}}", ".watch.sql.connection", "of a database"),
        ("{watch: {http: {header: ETag}}}", ".watch.http", "needs `url` or `connection`"),
        ("{watch: {http: a.invalid/x}}", ".watch.http.url", "must begin with a scheme"),
        ("{watch: {sftp: {connection: web}}}", ".watch.sftp.connection", "cannot read https://"),
        ("{watch: {json: {connection: web, path: 'a['}}}", ".watch.json.path", "not a JSONPath"),
        ("{watch: {xml: {connection: web, path: '//['}}}", ".watch.xml.path", "not an XPath"),
        ("{watch: {odata: {connection: web, entity: e}}}", ".watch.odata", "needs `field`"),
        ("{watch: {dynamics: {connection: web}}}", ".watch.dynamics", "needs `entity`"),
        ("{watch: {sharepoint: {connection: web}}}", ".watch.sharepoint", "needs `list`"),
        ("{schedule: {}, if: [{dataset: rows, script: s}]}", ".if.0", "one of `dataset` and `script`"),
        ("{schedule: {}, if: [{dataset: rows, things: [a]}]}", ".if.0.things", "thing_column"),
        ("{schedule: {}, if: [{script: s, inputs: [{dataset: row}]}]}", ".if.0.inputs.0.dataset", "'rows'?"),
    ],
)
def test_a_fault_in_a_trigger_is_named_at_its_key(trigger, path, words):
    where, message = only(errors(checked(f"{AROUND}  t: {{run: a, triggers: [{trigger}]}}")))
    assert where == f"tasks.t.triggers.0{path}"
    assert words in message


@pytest.mark.parametrize(
    ("file", "path", "words"),
    [
        ("project: '*'", "project", "not a valid project name"),
        ("timezone: Nowhere\ntasks: {a: {run: a}, b: {run: b}}", "timezone", "Nowhere"),
        ("tasks: {a b: {run: a}}", "tasks.a b", "not a valid task name"),
        ("defaults: {priority: 12}\ntasks: {a: {run: a}, b: {run: b}}", "defaults.priority", "not 12"),
        ("queues: {q: {lease: 1s}}", "queues.q.lease", "at least 5 s"),
        ("connections: {c: {user: a}}", "connections.c", "needs `url`"),
        ("connections: {c: {url: 'ftp://a', bearer: b}}", "connections.c.bearer", "no meaning for ftp://"),
        ("connections: {c: {url: 'ftp://u:p@a', password: b}}", "connections.c.password", "only one"),
        ("connections: {c: {url: 'https://a', ntlm: true}}", "connections.c.ntlm", "needs a user"),
        ("connections: {c: {url: 'sqlite://'}}\ndatasets: {d: {connection: c}}", "datasets.d", "`table` and `query`"),
        ("triggers: {s: {watch: {}}}\ntasks: {a: {run: a, triggers: [s]}}", "triggers.s.watch", "needs a source"),
        (
            "calendars: {c: {country: XX}}\ntasks: {a: {run: a, triggers: [{schedule: {calendar: c}}]}}",
            "calendars.c.country",
            "XX",
        ),
        (
            "tasks: {a: {run: a, triggers: [{name: n, event: {}}, {name: n, schedule: {}}]}}",
            "tasks.a.triggers.1.name",
            "two triggers",
        ),
    ],
)
def test_a_fault_is_reported_once_where_it_was_written(file, path, words):
    plan = checked(file)
    assert [".".join(problem.path) for problem in plan.problems] == [path]
    assert words in plan.problems[0].message


def test_every_fault_is_reported_at_once_and_nothing_is_planned():
    plan = checked("tasks: {a: {run: a, priority: 0, needs: [c]}, b: {script: /b, triggers: [{after: b}]}}")
    assert set(errors(plan)) == {"tasks.a.priority", "tasks.a.needs.0", "tasks.b.script", "tasks.b.triggers"}
    assert (plan.writes, plan.changes, plan.revision.catalog.tasks) == ([], [], {})


def test_a_loop_is_shown_in_the_order_in_which_it_would_run():
    plan = checked("""
        triggers: {b-done: {after: b}}
        tasks:
          x: {run: a}
          a: {run: a, triggers: [{all: [{after: x}, {after_failure: c}]}]}
          b: {run: a, triggers: [{after: a}]}
          c: {run: a, triggers: [b-done]}
    """)
    assert errors(plan) == {"tasks.a.triggers": "these tasks would start each other in a loop: a -> b -> c -> a"}


def test_a_circle_that_waits_for_an_event_each_time_is_no_loop():
    assert not checked("tasks: {a: {run: a, triggers: [{all: [{after: a}, {event: {}}]}]}}").problems


def test_tasks_that_need_each_other_are_refused():
    plan = checked("tasks: {a: {run: a, needs: b}, b: {run: a, needs: a}}")
    assert only(errors(plan))[1].endswith("a needs b needs a")


def test_a_very_long_loop_is_found_and_shortened():
    file = Definitions()
    for number in range(3000):
        file.tasks.add(name=f"t{number}", script="s").triggers.add(after=f"t{(number - 1) % 3000}")
    assert only(errors(checked(file)))[1].endswith("t9 -> t10 -> (2,988 more) -> t2999 -> t0")


def test_a_flood_of_errors_is_cut_short():
    file = Definitions(tasks=[{"name": f"t{number}"} for number in range(1500)])
    problems = checked(file).problems
    assert (len(problems), problems[-1].message) == (1001, "there are more errors than these 1,000")


def test_one_definition_has_a_size_limit():
    file = Definitions(tasks=[{"name": "t", "script": "s", "description": "x" * 2**20}])
    assert errors(checked(file)) == {"tasks.t": "the task is over the limit of 1 MiB"}


def test_defaults_cannot_blow_a_file_up():
    file = Definitions(defaults={"description": "x" * 900_000, "script": "s"})
    file.tasks.extend(type(file.defaults)(name=f"t{number}") for number in range(5000))
    assert "64 MiB" in errors(checked(file))["defaults"]


@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        ("schedule: {days: [30], months: [feb]}", "never fire"),
        ("schedule: {days: []}", "never fire"),
        ("schedule: {every: 1h, expire: 2026-01-01}", "never fire"),
        ("schedule: {once: 2027-01-04 11:58:00}", "2027-01-04 11:58:00 UTC has passed"),
        ("watch: {file: a, initial: fire}", "first reading will start t"),
    ],
)
def test_a_doubtful_trigger_is_accepted_with_a_warning(trigger, words):
    plan = checked(f"tasks: {{t: {{run: a, triggers: [{{{trigger}}}]}}}}")
    assert not plan.failed
    assert words in warnings(plan)["tasks.t.triggers.0"]


def test_a_once_that_has_only_just_passed_gets_no_warning():
    assert not checked("tasks: {t: {run: a, triggers: [{schedule: {once: 2027-01-04 11:59:00}}]}}").problems


def test_with_no_server_any_secret_and_user_passes():
    assert not checked("tasks: {t: {run: a, run_as: who, env: {A: {secret: what}}}}").problems


@settings(max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(messages(Definitions.DESCRIPTOR))
@example(Definitions(connections=[{"headers": {"a\n": {"text": ""}}}]))
def test_no_input_gives_a_traceback_or_a_message_of_several_lines(file):
    for problem in checked(file).problems:
        assert problem.message
        assert "\n" not in problem.message
