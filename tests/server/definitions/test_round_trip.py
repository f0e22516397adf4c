from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oncue.v1.task_pb2 import Task
from tests.support.catalogs import FULL, Shelf, parse
from tests.support.messages import TEXTS

TRIGGERS = list(
    parse("""
    tasks:
      t:
        triggers:
          - schedule: {every: 70m, spread: 5m}
          - schedule: {cron: "0 1 * * *", timezone: Asia/Tokyo}
          - {schedule: {days: []}, enabled: false}
          - {after: extract, only: {workdays: [last], calendar: office}}
          - event: {password: hush}
          - all: [{event: {name: a, password: hush-a}}, {watch: {feed: "https://me:hush@h/feed"}}]
          - watch: {sql: {url: "postgresql://me:hush%2F@h/db", query: select 1}}
          - orders
    """)
    .tasks[0]
    .triggers
)
texts = TEXTS.filter(lambda text: "\0" not in text)
keys = st.fixed_dictionaries(
    {},
    optional={
        "title": texts,
        "retries": st.integers(0, 2),
        "enabled": st.booleans(),
        "timezone": st.sampled_from(["UTC", "america/new_york"]),
        "env": st.dictionaries(st.sampled_from("ABC"), texts.map(lambda text: {"text": text})),
        "params": st.dictionaries(st.sampled_from("XYZ"), texts),
        "triggers": st.lists(st.sampled_from(TRIGGERS), max_size=4),
        "notify": st.lists(st.sampled_from("ab").map(lambda end: {"to": {"text": f"json://hush/{end}"}}), max_size=3),
    },
)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "Europe/Berlin"]), keys, st.lists(keys, max_size=3)), min_size=1, max_size=2
    )
)
def test_after_any_applies_the_last_file_and_an_export_change_nothing(files):
    shelf = Shelf()
    shelf.apply(FULL)
    for timezone, defaults, tasks in files:
        file = parse("project: sales")
        file.timezone = timezone
        file.defaults.CopyFrom(Task(queue="warehouse", script="s", **defaults))
        file.tasks.extend(Task(name=f"t{number}", **task) for number, task in enumerate(tasks))
        shelf.apply(file)
    shelf.restart()
    exported = shelf.export("sales")
    assert "hush" not in exported
    assert shelf.plan(file, partial=True).changes == []
    plan = shelf.plan(parse(exported), prune=True)
    assert (plan.failed, plan.changes, plan.writes) == (False, [], [])
