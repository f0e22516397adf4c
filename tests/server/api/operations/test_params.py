"""Typed parameters, on each way of starting a run."""

from datetime import date

import pytest

from oncue.client import InvalidError
from tests.support.catalogs import Shelf, errors
from tests.support.rig import Rig

TASKS = """
queues: {parked: {state: paused}}
tasks:
  report:
    run: echo "$REGION $DAYS $FULL $DAY [$RATE] $PLAIN"
    params:
      REGION: {choices: [eu, us], required: true}
      DAYS: {type: integer, default: 007, description: How far back}
      FULL: {type: boolean, default: no}
      DAY: {type: date}
      RATE: {type: number}
      CODE: {pattern: "(a+)+"}
      PLAIN: as before
    triggers: [{event: {}}]
  daily:
    run: x
    queue: parked
    params: {N: {type: integer, default: 1}}
    triggers: [{schedule: {at: "03:00"}}]
"""


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply(TASKS)
    return module_cluster


def test_a_job_gets_each_value_in_one_spelling(cluster):
    run = cluster.run("report", params={"REGION": "eu", "FULL": "Yes", "DAY": "4 Jan 2027", "DAYS": ""})
    assert cluster.client.output(run.id) == b"eu 7 true 2027-01-04 [] as before\n"


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"REGION": "asia"}, "parameter REGION: 'asia' is not one of eu or us"),
        ({"REGION": ""}, "parameter REGION: it is required"),
        ({"DAYS": "1.5"}, "parameter DAYS: .* not a whole number"),
        ({"RATE": "1,5"}, "parameter RATE: .* not a number"),
        ({"FULL": "maybe"}, "neither true nor false"),
        ({"DAY": "01/02/2027"}, "ambiguous"),
        ({"CODE": "a" * 5000 + "!"}, "does not match"),
    ],
)
def test_a_wrong_value_is_refused_by_name(cluster, params, cause):
    client, params = cluster.client, {"REGION": "eu"} | params
    for start in (client.run, client.fire, lambda task, params: client.run_many(task, [params])):
        with pytest.raises(InvalidError, match=cause):
            start("report", params=params)


def test_a_required_value_must_be_given(cluster):
    with pytest.raises(InvalidError, match="REGION is required"):
        cluster.client.run("report")
    assert "REGION is required" in cluster.client.fire("report").no_runs[0].reason


def test_an_edit_a_backfill_and_a_retry_are_checked(cluster):
    client = cluster.client
    run = client.run("daily")
    assert client.edit(run.id, params={"N": "+20"})[0].params == {"N": "20"}
    with pytest.raises(InvalidError, match="parameter N"):
        client.edit(run.id, params={"N": "x"})
    with pytest.raises(InvalidError, match="parameter N"):
        client.backfill("daily", date(2020, 1, 1), date(2020, 1, 2), params={"N": "x"})
    client.cancel(run.id)
    cluster.apply(TASKS.replace("type: integer, default: 1}", "choices: [1, 2], default: 1}"))
    with pytest.raises(InvalidError, match="'20' is not one of 1 or 2"):
        client.retry(run.id)


def test_the_command_line_shows_the_rules_and_an_export_changes_nothing(cluster):
    assert "DAYS: integer; default 007; How far back" in cluster.cli("task", "show", "report", check=True).stdout
    exported = cluster.cli("export", check=True).stdout
    assert "No changes" in cluster.cli("apply", "-", input=exported, check=True).stdout


def test_a_follower_checks_what_it_inherits():
    rig = Rig("tasks: {a: {run: x, params: {N: ''}}, b: {run: x, params: {N: {type: integer}}, triggers: {after: a}}}")
    rig.play("a", params={"N": "many"})
    assert not rig.runs("b")
    assert rig.decisions("b") == [("error", 1)]
    rig.play("a", params={"N": "03"})
    assert [run.params for run in rig.running] == [{"N": "3"}]


def test_a_task_may_change_the_default_of_a_parameter_whose_rules_it_inherits():
    shelf = Shelf()
    shelf.apply("defaults: {params: {R: {choices: [eu, us], default: eu}}}\ntasks: {t: {run: x, params: {R: us}}}")
    assert "R: {choices: [eu, us], default: us}" in shelf.export()


@pytest.mark.parametrize(
    ("keys", "where", "cause"),
    [
        ("params: {N: {type: integer, default: x}}", "params.N.default", "not a whole number"),
        ("params: {N: {type: date, choices: [soon]}}", "params.N.choices.0", "not a date"),
        ("params: {N: {pattern: '(?=a)'}}", "params.N.pattern", "not a regular expression"),
        ("params: {ONCUE_N: {type: text}}", "params.ONCUE_N", "cannot begin"),
        ("params: {N: {required: true}}, triggers: {schedule: {every: 1h}}", "params.N", "add a `default`"),
    ],
)
def test_faulty_rules_are_refused(keys, where, cause):
    assert cause in errors(Shelf().plan(f"tasks: {{t: {{run: x, {keys}}}}}"))[f"tasks.t.{where}"]
