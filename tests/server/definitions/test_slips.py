"""Files that are sound in form, and would fail or do harm only when they run."""

import pytest

from tests.support.catalogs import Shelf, errors, warnings
from tests.support.waiting import wait_until


def plan(task):
    return Shelf().plan(f"tasks:\n  t: {{{task}}}")


@pytest.mark.parametrize(
    ("task", "key", "advice"),
    [
        ("run: [echo a, echo b]", "run", "one program and its arguments"),
        ("run: [/bin/ls -l]", "run", "one program and its arguments"),
        ("script: load.sh all", "script", "go in `args`"),
        ("script: load --all", "script", "go in `args`"),
        ("run: [load, $REGION], params: {REGION: eu}", "run", "$REGION stays as written"),
        ("script: x, args: '--due ${ONCUE_DUE_AT}'", "args", "$ONCUE_DUE_AT stays as written"),
        ("run: x, env: {PATH: '$PATH:/opt/bin'}", "env.PATH", "$PATH stays as written"),
        ("run: x, params: {DAY: $(date +%F)}", "params.DAY", "$(date) stays as written"),
        ("run: x, cwd: $HOME/jobs", "cwd", "$HOME stays as written"),
        ("run: x, env: {A B: 1}", "env.A B", "holds a space"),
        ("run: x, trigger_path: /in/*.csv", "trigger_path", "no pattern"),
    ],
)
def test_what_is_probably_not_meant_is_pointed_out(task, key, advice):
    made = plan(task)
    assert errors(made) == {}
    assert list(warnings(made)) == [f"tasks.t.{key}"]
    assert advice in warnings(made)[f"tasks.t.{key}"]


@pytest.mark.parametrize(
    "task",
    [
        "run: 'load $REGION $HOME', params: {REGION: eu}",
        "run: [bash, -lc, 'load $REGION'], params: {REGION: eu}",
        "run: [awk, '{print $1, $NF}']",
        "run: [/opt/My Tools/load, all]",
        r'run: "#!/bin/sh\ndate"',
        "script: month end.sh",
        "run: x, env: {PRICE: $5, DB_PASSWORD: $ecret$HOME}",
    ],
)
def test_what_is_sound_is_let_be(task):
    assert plan(task).problems == []


@pytest.mark.parametrize(
    ("task", "key", "advice"),
    [
        (r'script: "cd /srv\n./load\n"', "script", "commands go in `run`"),
        ("run: x, triggers: {event: {password: $HOOK}}", "triggers.0.event.password", "{secret: NAME}"),
        ("run: x, env: {API_TOKEN: '${api_token}'}", "env.API_TOKEN", "{secret: NAME}"),
    ],
)
def test_what_cannot_be_meant_is_refused(task, key, advice):
    assert advice in errors(plan(task))[f"tasks.t.{key}"]


def test_apply_lists_only_the_firings_that_max_runs_has_left(cluster):
    file = "tasks: {t: {run: 'true', triggers: {schedule: {every: 1s, max_runs: %d}}}}"
    cluster.apply(file % 1)
    wait_until(lambda: cluster.client.runs(task="t"))
    (change,) = cluster.apply(file % 3, dry_run=True).message.changes
    assert (len(change.next_before), len(change.next_after)) == (0, 2)
