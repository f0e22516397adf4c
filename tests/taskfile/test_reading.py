import datetime

import pytest

from oncue.taskfile import TaskFileError, from_data, parse, read
from oncue.v1.schedule_pb2 import Interval, Schedule
from oncue.v1.task_pb2 import Notify, Task
from oncue.v1.values_pb2 import Problem, TimeOfDay

CLEAN = """\
timezone: UTC
tasks:
  load:
    run: echo größe
    retry_delay: 90s
    overlap: skip
    needs: [backup]
    triggers:
      - schedule: {at: ["08:00"], weekdays: [mon, tue]}
"""


def task(text):
    return parse(f"tasks:\n  t: {text}\n".encode()).definitions.tasks[0]


def errors(text):
    with pytest.raises(TaskFileError) as caught:
        parse(text.encode() if isinstance(text, str) else text, "f.yaml")
    return caught.value.errors


def test_what_yaml_would_retype_means_what_the_user_meant():
    definitions = parse(b"""
calendars: {oslo: {country: NO}}
tasks:
  t:
    env: {N: 010, V: 1.10}
    notify: [{on: [failed], to: json://localhost}]
    triggers:
      - schedule: {at: 8:00}
      - schedule:
          at: 17:30:00
""").definitions
    (found,) = definitions.tasks
    assert definitions.calendars[0].country == "NO"
    assert (found.env["N"].text, found.env["V"].text) == ("010", "1.10")
    assert found.notify[0].on == [Notify.ON_FAILED]
    assert [trigger.schedule.at[0] for trigger in found.triggers] == [TimeOfDay(hour=8), TimeOfDay(hour=17, minute=30)]


def test_text_stays_as_typed():
    found = task(r"{run: [true, null, ~, 1e3], cwd: ~, params: {A: no, B: C:\reports\new, C: null, D: , e: ' x '}}")
    assert found.run.items == ["true", "null", "~", "1e3"]
    assert found.cwd == "~"
    assert found.params == {"A": "no", "B": r"C:\reports\new", "C": "null", "D": "", "e": " x "}


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("\n", "  \r\n").encode(),
        f"%YAML 1.2\n---\n{CLEAN}---\n".encode(),
        CLEAN.replace("retry_delay", "retryDelay").replace("tasks", "TASKS").replace("skip", "' Skip '").encode(),
        CLEAN.replace("[backup]", "' backup '").replace('["08:00"]', "8 am").replace("- sch", "sch").encode(),
        CLEAN.replace("[mon, tue]", "'Monday, Tuesday'").replace("90s", "00:01:30").encode(),
        (
            "x-a: &a {overlap: skip, retry_delay: 1s}\nx-b: &b {overlap: wait, needs: backup}\n"
            + CLEAN.replace("overlap: skip\n    needs: [backup]", "<<: [*a, *b]")
        ).encode(),
        b'{\n\t"timezone":\t"UTC",\n\t"tasks": {"load": {"run": "echo gr\\u00f6\\u00dfe", "retry_delay": "90s",\n\t\t'
        b'"title": null, "overlap":"skip", "needs": ["backup"], "timeout": null,\n\t\t'
        b'"triggers": [{"event": null, "schedule": {"at": "8:00", "weekdays": ["mon","tue"]}}]}}\n}\n\t\n',
    ],
)
def test_a_file_means_the_same_however_it_was_saved_or_typed(data):
    assert parse(data).definitions == parse(CLEAN.encode()).definitions


def test_null_empty_and_absent_differ_where_it_matters():
    cells = task("{update: {set: {a: null, b: 'null', c: ''}}}").update.set
    assert [cells[key].HasField("text") for key in "abc"] == [False, True, True]
    assert cells["b"].text == "null"
    never, event = task("\n    triggers:\n    - schedule: {days: []}\n    - event:").triggers
    assert never.schedule.HasField("days")
    assert not never.schedule.HasField("months")
    assert event.HasField("event")
    assert task("{retries: 0}").HasField("retries")


def test_an_empty_list_turns_down_a_default():
    text = b"defaults: {needs: backup, retries: 1}\ntasks: {backup: {}, a: {}, b: {needs: []}, c: {needs: a}}"
    definitions = parse(text).definitions
    assert [task.needs for task in definitions.tasks] == [[], ["backup"], [], ["a"]]
    assert definitions.defaults == Task(retries=1)


def test_bare_text_stands_for_the_main_key():
    shared, file, feed = task("{triggers: [orders, {watch: {file: in.csv}}, {watch: {feed: 'http://h/f'}}]}").triggers
    assert (shared.shared, file.watch.file.path, feed.watch.feed.url) == ("orders", "in.csv", "http://h/f")


def test_all_errors_come_at_once_with_their_lines():
    assert errors("""\
tasks:
  a:
    run: x
    script: y
    retrys: 2
    triggers:
      - schedule: {every: 5}
      - after: b
        overlap: skip
  a: {}
  b: {timeout: 1s, Timeout: 2s, overlap: maybe}
""") == [
        "f.yaml:4: tasks.a.script: cannot go with run; see line 3",
        "f.yaml:5: tasks.a: unknown key 'retrys'; did you mean 'retries'?",
        "f.yaml:7: tasks.a.triggers.0.schedule.every: '5' needs a unit, such as 5s, 5m or 5h",
        "f.yaml:9: tasks.a.triggers.1: unknown key 'overlap'; the keys here are name, description, enabled, schedule, "
        "after, after_failure, event, all, watch, shared, within, if, only, by",
        "f.yaml:10: 'a' is given twice; the first is on line 2",
        "f.yaml:11: tasks.b.Timeout: is given twice; see line 11",
        "f.yaml:11: tasks.b.overlap: 'maybe' is not one of skip, wait, allow or replace",
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("tasks:\n\ta: {}", 2, "not tabs"),
        ("tasks:\n  a:\n    run: echo a: b", 3, "in quotes"),
        ("tasks:\n  a:\n    run: ! grep x y", 3, "starts with !"),
        ("tasks:\n  a:\n    run: {{ x }}", 3, "starts with {"),
        ("x-a:\n  cron: */5 * * * *", 2, "starts with \\*"),
        ("x-a:\n  cron: @daily", 2, "starts with @"),
        ('tasks:\n  a: {cwd: "C:\\reports\\new"}', 2, "single quotes"),
        ('tasks:\n  a: {cwd: "C:\\Users"}', 2, "single quotes"),
        ("tasks:\n  a: {env: {HOSTS: a,b}}", 2, "comma in quotes"),
        ("tasks:\n  a: {command: x}", 2, "did you mean 'run'"),
        ("tasks:\n  a: {retry: 3}", 2, "did you mean 'retries'"),
        ("tasks:\n  a: {after: b}", 2, r"write `triggers: \[{after: ...}]`"),
        ("tasks:\n  a: {cron: '@daily'}", 2, r"write `triggers: \[{schedule: {cron: ...}}]`"),
        ("tasks:\n  a: {triggers: [{every: 5m}]}", 2, "write `schedule: {every: ...}`"),
        ("tasks:\n  a: {retries:2}", 2, "space after the colon"),
        ("tasks:\n  a: {retries: -1}", 2, "the least is 0"),
        ("tasks:\n  a: {name: b}", 2, "its key is its name"),
        ("tasks:\n  a: {timeout: }", 2, "has no value"),
        ("tasks:\n  a: {env: [A=b]}", 2, "expected a map"),
        ("tasks:\n  a: {env: {A: {secrets: b}}}", 2, "secret: NAME"),
        ("tasks:\n- name: a", 1, "map by name"),
        ("tasks:\n  a: date", 2, "keys such as run"),
        ("datasets:\n  d: {where: {column: c, is: null}}", 2, "empty: true"),
        ("tasks:\n\xa0\xa0timezone: UTC", 2, "no-break space"),
        ("project:\xa0a\ntasks: {}", 2, "no-break space"),
        ("```yaml\ntasks: {}\n```", 1, "Markdown"),
        ("tasks: {}\n---\nproject: b", 2, "second document"),
        ("x-a: &a [*a]", 1, "no anchor"),
        ("tasks:\n  a: {<<: b}", 2, "<< takes"),
        (b"tasks:\n  a: {title: caf\xe9 }", 2, "save it as UTF-8"),
    ],
)
def test_a_mistake_gets_a_message_that_names_its_cause(text, line, cause):
    with pytest.raises(TaskFileError, match=f"f.yaml:{line}: .*{cause}"):
        parse(text.encode() if isinstance(text, str) else text, "f.yaml")


def test_an_empty_file_is_not_taken_for_no_tasks():
    assert "is empty" in errors("# soon\n")[0]
    assert not parse(b"tasks: {}").definitions.tasks


def test_a_credential_of_the_wrong_form_is_not_echoed():
    assert "hunter2" not in str(errors("connections: {c: {password: [hunter2]}, d: {password: {hunter2: x}}}"))


def test_a_file_that_cannot_be_opened_is_an_error_like_any_other(tmp_path):
    with pytest.raises(TaskFileError, match=r"none\.yaml: cannot be read: No such file"):
        read(tmp_path / "none.yaml")


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("tasks a triggers 1 after", 12),
        ("tasks a Timeout", 9),
        ("tasks a queue", 3),
        ("tasks a env X", 4),
        ("tasks a priority", 1),
        ("tasks a triggers 0 schedule weekdays 4", 11),
        ("tasks a lease", 6),
        ("tasks b triggers 0 schedule every", 16),
    ],
)
def test_a_problem_is_located_at_its_key_in_defaults_or_at_the_nearest_key(path, line):
    text = """\
x-base: &base {priority: 0}
defaults:
  queue: gone
  env: {X: {secret: gone}}
tasks:
  a:
    <<: *base
    env: {Y: y}
    TIMEOUT: 0s
    triggers:
      - schedule: {weekdays: mon-fri}
      - after: gone
  b:
    triggers:
      schedule:
        every: 0s
"""
    assert parse(text.encode(), "f").locate(Problem(path=path.split(), message="wrong")) == f"f:{line}: wrong"


def test_plain_data_gives_any_message():
    schedule = from_data(Schedule, {"every": "2w", "from": "start", "start": datetime.date(2027, 1, 4), "max_runs": 3})
    assert (schedule.every, schedule.counted_from) == (Interval(weeks=2), Schedule.FROM_START)
    assert (schedule.start.date.day, schedule.max_runs) == (4, 3)
    assert from_data(Task, {"name": "a", "enabled": False}) == Task(name="a", enabled=False)
    from_data(Interval, "1d").days = 2
    assert from_data(Interval, "1d") == Interval(days=1)
    with pytest.raises(TaskFileError, match=r"^at\.1: 'soon' is not a time"):
        from_data(Schedule, {"at": ["8:00", "soon"]})
