"""Worked cases of `all`: rounds, noes, `by`, other dates and loops."""

import pytest

from oncue.server.engine.chains import backfills, mending
from oncue.server.engine.runs import firing, lineage
from oncue.server.engine.statuses import COMPLETED, FAILED
from oncue.server.engine.triggers import index
from oncue.server.errors import Invalid, WrongState
from oncue.server.times import SECOND
from tests.support.rig import DAY, HOUR, Rig, at

DIAMOND = """
    defaults: {run: x, params: {REGION: eu}}
    tasks:
      start: {overlap: allow, triggers: [{schedule: {every: 5s}, enabled: %s}]}
      fast: {overlap: allow, triggers: [{after: start}]}
      slow: {overlap: allow, triggers: [{after: start}]}
      join: {overlap: allow, triggers: [{all: [{after: fast}, {after: slow}], %s}]}
      publish: {triggers: [{all: [{after: join}, {event: go}]}]}
"""
BY_HAND = DIAMOND % ("false", "")


def end(rig, task, chain, status=COMPLETED):
    return rig.finish(next(r for r in rig.running if (r.task.definition.name, r.chain) == (task, chain)), status)


def begin(rig, **details):
    return rig.play("start", **details).id


def regions(rig, task="join"):
    return [run.details["params"]["REGION"] for run in rig.runs(task)]


def chains(rig, task="join"):
    return [run.chain_id for run in rig.runs(task)]


def test_one_failure_does_not_leave_later_joins_a_round_behind():
    rig, rounds = Rig(DIAMOND % ("true", "")), []
    for number in range(4):
        rig.wait(5 * SECOND)
        rounds.append(chain := rig.finish("start").id)
        end(rig, "fast", chain, COMPLETED if number else FAILED)
        assert chains(rig) == rounds[1:-1]
        end(rig, "slow", chain)
        assert chains(rig) == rounds[1:]


def test_interleaved_chains_each_get_their_join():
    rig = Rig(BY_HAND)
    eu, us = begin(rig), begin(rig, params={"REGION": "us"})
    for task, chain in [("fast", eu), ("fast", us), ("slow", us), ("slow", eu)]:
        end(rig, task, chain)
        rig.restart()
    assert (regions(rig), chains(rig)) == (["us", "eu"], [us, eu])


def test_a_failed_chain_joins_when_it_is_retried_even_after_a_purge():
    rig = Rig(BY_HAND)
    eu, us = begin(rig), begin(rig, params={"REGION": "us"})
    failed = end(rig, "fast", eu, FAILED)
    for task, chain in [("fast", us), ("slow", eu), ("slow", us)]:
        end(rig, task, chain)
    assert regions(rig) == ["us"]
    rig.run_rows = {run_id: row for run_id, row in rig.run_rows.items() if row[1] != COMPLETED}
    rig.restart(after=3 * DAY)
    rig.finish(rig.retry(failed))
    assert (regions(rig), chains(rig)) == (["us", "eu"], [us, eu])


def test_a_healthy_chain_leaves_nothing_behind():
    rig = Rig(BY_HAND)
    begin(rig)
    rig.wait(SECOND, finishing=True)
    rig.fire("go")
    rig.wait(SECOND, finishing=True)
    state = rig.state
    assert len(rig.runs()) == 5 and not (rig.tables["arrivals"] or state.rounds or state.chains or state.kept)


@pytest.mark.parametrize(("within", "joins"), [("", 1), ("within: 6h", 0)])
def test_inside_one_chain_only_a_given_within_applies(within, joins):
    rig = Rig(DIAMOND % ("false", within))
    end(rig, "fast", chain := begin(rig))
    rig.wait(7 * HOUR)
    end(rig, "slow", chain)
    assert len(rig.runs("join")) == joins


def test_running_the_failed_task_by_hand_mends_a_chain():
    rig = Rig(BY_HAND)
    end(rig, "fast", chain := begin(rig), FAILED)
    end(rig, "slow", chain)
    rig.wait(HOUR)
    mend = rig.play("fast")
    (join,) = rig.runs("join")
    assert (join.chain_id, join.details["joined"]) == (mend.id, [chain])


def test_retrying_a_completed_first_task_runs_the_whole_chain_again():
    rig = Rig(BY_HAND)
    chain = begin(rig)
    rig.wait(SECOND, finishing=True)
    rig.retry(chain)
    rig.wait(SECOND, finishing=True)
    assert chains(rig) == [chain, chain]


@pytest.mark.parametrize("early", [False, True])
def test_a_run_for_another_date_keeps_it_through_an_event(early):
    rig, day = Rig(BY_HAND), at("2026-12-23")
    firing.request(rig.state, rig.state.tasks["start"], "manual", day, {"dated": rig.state.now})
    if early:
        rig.fire("go")
    rig.wait(SECOND, finishing=True)
    if not early:
        rig.fire("go")
    assert [run.due_at for run in rig.runs("publish")] == [day]


def test_an_ordinary_chain_has_first_claim_on_an_event():
    rig = Rig(BY_HAND)
    firing.request(rig.state, rig.state.tasks["start"], "manual", at("2026-12-23"), {"dated": rig.state.now})
    rig.wait(SECOND, finishing=True)
    tonight = begin(rig)
    assert not rig.fire("go").run
    rig.wait(SECOND, finishing=True)
    assert chains(rig, "publish") == [tonight]


def test_by_joins_each_value_apart_with_the_default_among_them():
    rig = Rig("""
        defaults: {run: x, params: {REGION: eu}}
        tasks:
          a: {}
          join: {overlap: allow, triggers: [{all: [{after: a}, {event: go}], by: REGION}]}
    """)
    rig.play("a")
    rig.play("a", params={"REGION": "us"})
    assert not rig.fire("go", {"REGION": "asia"}).run
    rig.restart()
    assert rig.fire("go", {"REGION": "us"}).run and rig.fire("go").run
    assert regions(rig) == ["us", "eu"]


def test_without_by_two_events_may_pass_different_values():
    rig = Rig("tasks: {t: {run: x, params: {P: a}, triggers: [{all: [{event: one}, {event: two}]}]}}")
    rig.fire("one", {"P": "1"})
    assert rig.fire("two", {"P": "2"}).run.params == {"P": "2"}


TWO_FIRSTS = """
    defaults: {run: x}
    tasks:
      a: {triggers: [{schedule: {%s}}]}
      b: {triggers: [{schedule: {%s}}]}
      y: {triggers: [{all: [{after: a}, {after: b}]}]}
      z: {triggers: [{all: [{after: a}, {after: y}]}]}
"""


def test_two_first_tasks_on_one_schedule_are_one_round():
    rig = Rig(TWO_FIRSTS % ("every: 1h", "every: 1h"))
    for hour in range(3):
        rig.wait(HOUR)
        rig.finish("a", COMPLETED if hour else FAILED)
        assert len(rig.runs("y")) == max(0, hour - 1)
        rig.wait(SECOND, finishing=True)
    assert rig.dues("y") == rig.dues("z") == ["02:00:00", "03:00:00"]


def test_a_join_of_a_join_with_schedules_of_their_own():
    rig = Rig(TWO_FIRSTS % ('at: "01:00"', 'at: "02:00"'))
    rig.wait(3 * DAY, finishing=True)
    assert rig.dues("y") == rig.dues("z") == ["02:00:00"] * 3 and not rig.tables["arrivals"]


def test_a_member_with_a_schedule_that_also_follows_a_failure():
    rig = Rig("""
        defaults: {run: x}
        tasks:
          a: {triggers: [{schedule: {at: "02:00"}}]}
          b: {triggers: [{schedule: {at: "01:00"}}, {after_failure: a}]}
          y: {triggers: [{all: [{after: a}, {after: b}]}]}
    """)
    rig.wait(2 * DAY, finishing=True)
    assert rig.dues("y") == ["02:00:00"] * 2


def test_a_failure_on_the_way_is_a_no():
    rig = Rig(BY_HAND)
    begin(rig)
    rig.wait(SECOND, finishing=True)
    rig.play("start", FAILED)
    assert not rig.fire("go").run


def test_a_task_that_leads_to_its_own_all_begins_a_new_chain_each_time():
    rig = Rig("tasks: {t: {run: x, triggers: [{all: [{after: t}, {event: go}]}]}}")
    rig.play("t")
    for _ in range(3):
        rig.wait(HOUR)
        run = rig.finish(rig.fire("go").run)
        assert (lineage.chains_of(run), run.due_at) == ((run.id,), rig.state.now)


def test_changing_the_members_keeps_the_outcomes_of_a_round():
    rig = Rig(BY_HAND)
    end(rig, "fast", chain := begin(rig))
    rig.apply(BY_HAND.replace("{after: slow}]", "{after: slow}, {event: more, enabled: false}]"))
    rig.restart()
    end(rig, "slow", chain)
    assert chains(rig) == [chain]


def test_nothing_follows_an_aborted_chain_until_it_is_retried():
    rig = Rig(BY_HAND)
    end(rig, "slow", chain := begin(rig))
    mending.abort_chain(rig.state, chain, lineage.unfinished(rig.state, chain), "ana", lambda project: True)
    fast = end(rig, "fast", chain)  # it completed before the abort reached it
    rig.play("fast")
    assert not rig.runs("join")
    rig.finish(rig.retry(fast))
    assert chains(rig) == [chain]


def test_a_backfill_waits_for_a_join_that_its_day_belongs_to():
    rig = Rig(TWO_FIRSTS % ('at: "01:00", ', 'at: "02:00", '), now="2027-01-04 12:00")
    for task in "ba":
        backfills.begin(rig.state, rig.state.tasks[task], at("2027-01-01"), at("2027-01-02 23:00"), {})
        rig.commit()
        if task == "b":
            rig.wait(SECOND, finishing=True)
    order = []
    while rig.running:
        order.append(rig.running_tasks)
        rig.finish(rig.running[0])
        rig.restart()
    assert order == [["a"], ["y"], ["z"]] * 2


PING = """
    tasks:
      ping:
        notify: [{to: "json://127.0.0.1"}]
        triggers: [{schedule: {every: 1m}}, {all: [{after: ping}, {event: {name: go}, enabled: %s}]}]
"""


def test_a_disabled_member_is_no_way_out_of_a_loop():
    with pytest.raises(Invalid, match="loop"):
        Rig(PING % "false")
    rig = Rig(PING % "true")
    with pytest.raises(WrongState, match="loop"):
        index.switch(rig.state, rig.trigger("ping", 1).members[1], False, "someone")


def test_a_stored_loop_stops_by_itself():
    rig = Rig(PING % "true")
    rig.trigger("ping", 1).members[1].enabled = False  # as release 0.1.0 allowed
    rig.commit()
    rig.restart()
    rig.wait(3 * 60 * SECOND)
    assert len(rig.runs("ping")) == 3 and rig.decisions("ping") == [("error", 3)]
