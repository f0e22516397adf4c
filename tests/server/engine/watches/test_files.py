"""Watches of files, through edits, restores and changes of agent."""

import pytest

from oncue.server.engine.persistence.restore import RESTORED_AT
from oncue.server.engine.runs import commands
from oncue.server.engine.statuses import FAILED
from oncue.server.engine.triggers import index
from oncue.server.engine.watches import assignment, readings, run_inputs
from oncue.server.times import SECOND
from oncue.v1.reading_pb2 import Level, Listing, Reading, Recent
from tests.support.rig import Rig


def tasks(source="", task="", watch="", path="/in"):
    return f"tasks: {{job: {{run: x, {task} triggers: [{{watch: {{folder: {{path: {path}, {source}}}, {watch}}}}}]}}}}"


def show(rig, *old, new=(), **fields):
    """Reports a folder. The `new` files have arrived just now."""
    rig.wait(SECOND)
    times = {f"/in/{name}": 1 for name in old} | {f"/in/{name}": rig.state.now for name in new}
    listing = Listing(files=dict.fromkeys(times, "1:1"), changed_micros=map(times.get, sorted(times)), **fields)
    listing.root, listing.place = "/in", listing.place or rig.watch("job").agent.id
    rig.report("job", Reading(listing=listing))


def given(rig):
    return [rig.attachment(run, "files").decode().replace("/in/", "").split() for run in rig.runs("job") if run.attempt]


def step(rig, name, run):
    commands.take_step(rig.state, name, [rig.state.runs[run.id]], "someone")
    rig.commit()


def restore(rig):
    rig.wait(SECOND)
    rig.tables["settings"][RESTORED_AT,] = RESTORED_AT, str(rig.state.now)
    rig.restart()


def test_a_file_that_lands_between_the_apply_and_the_first_reading_fires():
    rig = Rig(tasks())
    rig.restart(after=SECOND)
    show(rig, "old", new=["new"])
    assert given(rig) == [["new"]]


def test_an_agent_that_returns_gets_its_own_folder_back_and_nothing_is_repeated():
    rig = Rig(tasks())
    rig.connect("other")
    show(rig, new=["1.csv"])
    rig.finish("job")
    rig.vanish("agent")
    rig.wait(20 * SECOND)
    show(rig, "was-always-there")
    rig.connect("agent", life="2")
    show(rig, "was-always-there")
    show(rig, new=["1.csv", "2.csv"])
    assert given(rig) == [["1.csv"], ["2.csv"]] and {run.agent for run in rig.runs()} == {"agent"}


@pytest.mark.parametrize(("place", "names", "agent"), [("agent", ["a"], "other"), ("", ["a"], "other"), ("", [], "")])
def test_a_waiting_run_follows_the_watch_only_to_an_agent_that_has_its_file(place, names, agent):
    rig = Rig(tasks(), slots=0)
    rig.connect("agent", slots=0)
    show(rig, new=["a"])
    rig.connect("other")
    rig.vanish("agent")
    rig.wait(20 * SECOND)
    show(rig, new=names, place=place)
    assert [run.agent for run in rig.runs()] == [agent] and given(rig) == [names] * len(names)


@pytest.mark.parametrize(
    "edited",
    [
        tasks("pattern: ['*.csv', '*.txt'], recursive: true"),
        tasks("pattern: '*.txt'"),
        tasks("pattern: '*.csv'").replace("{watch", "{name: renamed, watch"),
        tasks(path="/elsewhere"),
        "tasks: {job: {run: x}}",
    ],
)
def test_a_waiting_run_keeps_its_file_through_any_edit(edited):
    rig = Rig(tasks("pattern: '*.csv'"), slots=0)
    rig.connect("agent", slots=0)
    show(rig, new=["1.csv"])
    rig.apply(edited)
    rig.restart()
    if rig.state.watches:
        show(rig, *["1.csv"] * ("*.csv" in edited))
    rig.connect("agent")
    assert given(rig) == [["1.csv"]]


def test_a_waiting_run_keeps_its_values_through_an_edit_of_the_source_or_a_reset():
    for is_reset in (False, True):
        rig = Rig("tasks: {job: {run: x, triggers: [{watch: {program: one}}]}}", slots=0)
        rig.connect("agent", slots=0)
        rig.read("job", 5)
        rig.read("job", 9)
        if is_reset:
            index.reset(rig.state, rig.trigger("job"), "someone")
            rig.tick()
        else:
            rig.apply("tasks: {job: {run: x, triggers: [{watch: {program: two}}]}}")
        rig.read("job", 9)
        rig.connect("agent")
        assert [(run.details["previous"], run.details["value"]) for run in rig.runs()] == [("5", "9")]


def test_a_wider_pattern_fires_for_what_is_new_and_not_for_what_it_uncovers():
    rig = Rig(tasks("pattern: '*.csv'"))
    show(rig, "old.csv")
    rig.apply(tasks("recursive: true"))
    show(rig, "old.csv", "old.txt", "sub/old.csv", "just-before.csv", new=["new.txt"])
    assert given(rig) == [["just-before.csv", "new.txt"]]


def test_a_narrower_pattern_is_no_removal():
    rig = Rig(tasks("removals: true"))
    show(rig, "a.csv", "b.csv", "c.txt")
    rig.apply(tasks("removals: true, pattern: '*.csv'"))
    show(rig, "a.csv")
    assert given(rig) == [["b.csv"]]


def test_a_file_that_an_all_holds_outlasts_an_edit_of_the_pattern():
    text = "tasks: {job: {run: x, triggers: [{all: [{event: go}, {watch: {folder: {path: /in, pattern: %s}}}]}]}}"
    rig = Rig(text % "a")
    show(rig, new=["a"])
    rig.apply(text % "[a, b]")
    show(rig, "a")
    rig.fire("go")
    assert given(rig) == [["a"]]


def test_runs_that_overlap_share_no_file_and_one_does_not_settle_the_others():
    rig = Rig(tasks(task="overlap: allow,"))
    show(rig, new=["a"])
    show(rig, new=["a", "b"])
    first, second = rig.running
    rig.finish(second)
    rig.finish(first, FAILED)
    show(rig, new=["a", "b", "c"])
    assert given(rig) == [["a"], ["b"], ["a", "c"]]


def test_a_file_that_is_marked_done_is_not_offered_again_although_its_run_fails():
    rig = Rig(tasks())
    show(rig, new=["a", "b"])
    run_inputs.mark_done(rig.state, rig.running[0], ["/in/a"])
    assert run_inputs.files_of(rig.state, rig.running[0]) == ["/in/b"]
    rig.finish("job", FAILED)
    rig.restart()
    show(rig, new=["a", "b", "c"])
    assert given(rig) == [["a", "b"], ["b", "c"]]


@pytest.mark.parametrize(("decision", "expected"), [("release", [["later"], ["a"]]), ("cancel", [["later"]])])
def test_after_a_restore_a_change_that_may_have_been_done_is_held_until_a_person_decides(decision, expected):
    rig = Rig(tasks())
    show(rig)
    restore(rig)
    show(rig, "a", new=["later"])
    rig.finish("job")
    rig.restart()
    held = rig.runs()[0]
    assert held.status == "held" and "after the backup" in rig.reason(held)
    step(rig, decision, held)
    rig.wait(SECOND, finishing=True)
    show(rig, "a", "later", new=["last"])
    assert sorted(given(rig), reverse=True) == [*expected[:1], ["last"], *expected[1:]]


def test_after_a_restore_cancelling_a_run_that_was_waiting_settles_its_files():
    rig = Rig(tasks(), slots=0)
    rig.connect("agent", slots=0)
    show(rig, new=["a"])
    restore(rig)
    step(rig, "cancel", rig.runs()[0])
    rig.connect("agent")
    show(rig, "a", new=["b"])
    assert given(rig) == [["b"]]


def test_after_a_restore_a_higher_value_is_held_and_an_unchanged_one_holds_nothing_later():
    rig = Rig("tasks: {a: &task {run: x, triggers: [{watch: {program: count}}]}, b: *task}")
    rig.read("a", 1)
    rig.read("b", 1)
    restore(rig)
    for task, number in [("a", 2), ("b", 1), ("b", 2)]:
        rig.read(task, number)
    assert [(run.task, run.status) for run in rig.runs()] == [("a", "held"), ("b", "running")]


def test_a_mount_that_has_gone_is_an_error_even_to_an_agent_that_never_saw_it():
    rig = Rig(tasks())
    show(rig, "a", anchor="/in")
    rig.restart()
    show(rig, anchor="/", place="under the mount")
    assert "/in is no longer mounted" in rig.watch("job").error
    show(rig, "a", anchor="/in")
    assert not rig.runs() and not rig.watch("job").error


def test_the_reader_is_asked_to_look_when_a_run_ends_on_another_agent():
    rig = Rig("tasks: {job: {run: x, triggers: [{watch: {ftp: {url: 'ftp://host/in/'}}}]}}", slots=0)
    rig.connect("reader", slots=0)
    rig.connect("worker")
    rig.read("job", files={})
    rig.read("job", files={"a": "1"})
    run_inputs.run_ended(rig.state, rig.finish("job"))
    assert list(rig.commit().outbound[rig.state.agents["reader"]].reads) == [rig.watch("job").id]


def test_an_agent_is_told_which_large_files_it_need_not_hash_again():
    rig = Rig(tasks())
    show(rig, "a", hashing=True)
    assert assignment.hashed_until(rig.watch("job")) == 0
    show(rig, "a")
    rig.restart()
    assert assignment.hashed_until(rig.watch("job")) == 1


def test_one_new_file_among_100_000_writes_little():
    rig = Rig(tasks())
    files = {f"/in/{number:06}.csv": "1234:1799049600000000000 0123456789abcdef" for number in range(100_000)}
    rig.read("job", files=files)
    watch, reading = rig.watch("job"), Reading(listing=Listing(files=files | {"/in/new.csv": "1:1"}))
    readings.take(rig.state, watch.agent, watch.id, reading)
    assert len(repr(rig.commit().changes)) < 3000 and given(rig) == [["new.csv"]]


def test_the_rows_of_a_watch_go_with_it():
    rig = Rig(tasks())
    show(rig, "a")
    assert rig.tables["watch_items"]
    rig.apply("tasks: {job: {run: x}}")
    assert not rig.tables["watch_items"] and not rig.state.ledgers


@pytest.mark.parametrize(
    ("source", "reading"),
    [
        *(("program: x", Reading(value=Level(number=1), recent=Recent(items={name: 1}))) for name in ("", " ", "a\0")),
        ("program: x", Reading(value=Level(number=1), recent=Recent(total=-1))),
        ("program: x", Reading(fingerprint="x" * 100_000)),
        ("program: x", Reading(listing=Listing(files={"a": "1"}))),
        ("folder: /in", Reading(value=Level(number=1))),
        *(("folder: /in", Reading(listing=Listing(files={path: "1"}))) for path in ("", "a\nb", "a\0", "a" * 100_000)),
        ("folder: /in", Reading(listing=Listing(files={"a": ""}))),
        ("folder: /in", Reading(listing=Listing(files={"a": "1"}, changed_micros=[1, 2]))),
        ("folder: /in", Reading(listing=Listing(place="x" * 100_000))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_reading_is_an_error_of_its_watch_and_moves_nothing(source, reading):
    rig = Rig(f"tasks: {{job: {{run: x, triggers: [{{watch: {{{source}}}}}]}}}}")
    good = Reading(listing=Listing()) if "folder" in source else Reading(value=Level(number=5), recent=Recent())
    rig.report("job", good)
    seen = rig.trigger("job").seen
    rig.report("job", reading)
    assert "malformed reading" in rig.watch("job").error and rig.trigger("job").seen == seen
    rig.report("job", good)
    assert not rig.watch("job").error and not rig.runs()
