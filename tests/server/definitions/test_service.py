import pytest

from oncue import taskfile
from oncue.client.errors import AccessError, ConflictError, DefinitionsError, InvalidError, NotFoundError, RefusedError
from oncue.v1.definitions_pb2 import Definitions
from tests.support.catalogs import FULL, parse


@pytest.fixture
def cluster(module_cluster):
    return module_cluster


def actions(applied):
    return {f"{change.kind} {change.name}": change.action for change in applied.changes}


def names(cluster, project):
    return [task.name for task in cluster.client.tasks(project=project)]


def test_an_applied_task_runs_and_a_changed_one_runs_its_new_command(cluster):
    assert actions(cluster.apply("project: a\ntasks: {a1: {run: exit 3}}")) == {"task a1": "added"}
    assert cluster.run("a1").exit_code == 3
    assert actions(cluster.apply("project: a\ntasks: {a1: {run: exit 4}}")) == {"task a1": "changed"}
    assert cluster.run("a1").exit_code == 4
    entry = cluster.client.audit()
    assert ("admin", "apply", "changed task a1 (run)") in [(each.user, each.action, each.subject) for each in entry]


def test_a_dry_run_and_a_file_with_one_fault_store_nothing(cluster):
    file = "project: b\ntasks:\n  b1: {run: date, triggers: [{event: {password: hush}}]}\n"
    assert actions(cluster.apply(file, dry_run=True)) == {"task b1": "added", "secret task/b1/event": "added"}
    with pytest.raises(DefinitionsError, match="did you mean 'b1'") as refusal:
        cluster.apply(file + "  b2: {run: date, needs: b11}")
    assert "hush" not in str(refusal.value)
    assert (names(cluster, "b"), cluster.client.secrets(project="b")) == ([], [])


def test_pruning_and_deleting_wait_for_unfinished_runs_and_references(cluster):
    kept = "project: c\nqueues: {c: {state: paused}}\n"
    cluster.apply(kept + "tasks: {c1: {run: date, queue: c}}")
    run = cluster.client.run("c1")
    assert actions(cluster.apply(kept)) == {"task c1": "missing"}
    with pytest.raises(RefusedError, match=f"run {run.id}"):
        cluster.apply(kept, prune=True)
    with pytest.raises(RefusedError, match="the task 'c/c1' refers to it"):
        cluster.client.delete("queue", "c")
    cluster.client.cancel(run.id)
    assert actions(cluster.apply(kept, prune=True)) == {"task c1": "deleted"}
    cluster.client.delete("queue", "c")
    assert [each.id for each in cluster.client.runs(task="c1")] == [run.id]
    with pytest.raises(NotFoundError):
        cluster.client.delete("queue", "c")


def test_an_export_holds_no_credential_and_changes_nothing_even_after_a_restart(cluster):
    cluster.apply(FULL)
    cluster.server.restart(kill=True)
    exported = taskfile.dump(cluster.client.export(project="sales"))
    for file in (FULL, exported):
        applied = cluster.client.apply(parse(file), prune=True)
        assert (applied.changes, applied.unchanged) == ([], 12)
    stored = b"".join(path.read_bytes() for path in cluster.server.folder.iterdir() if path.is_file())
    assert "hush-" not in exported + cluster.server.log + str(cluster.client.audit())
    assert b"hush-" not in stored


def test_a_changed_password_takes_effect_at_once(cluster):
    file = "project: d\ntasks: {d1: {run: date, triggers: [{event: {password: %s}}]}}"
    cluster.apply(file % "first-word")
    cluster.apply(file % "second-word")
    assert len(cluster.connect("").fire("d1", password="second-word").runs) == 1
    with pytest.raises(AccessError):
        cluster.connect("").fire("d1", password="first-word")


def test_an_editor_acts_only_as_themselves_and_in_their_project(cluster):
    cluster.apply("project: hidden\ntasks: {h1: {run: date}}")
    cluster.client.set_user("eve", roles={"e": "editor"})
    eve = cluster.connect(cluster.client.create_token(user="eve").text)
    file = "project: e\nqueues: {e: {}}\ntasks: {e1: {run: date, queue: e%s}}"
    with pytest.raises(DefinitionsError, match="only an admin"):
        eve.apply(parse(file % ", run_as: admin"))
    eve.apply(parse(file % ""))
    assert eve.run("e1").run_as == "eve"
    assert [task.name for task in eve.export().tasks] == ["e1"]
    with pytest.raises(AccessError):
        eve.apply(parse("project: hidden"), prune=True)
    with pytest.raises(AccessError):
        eve.export(project="hidden")
    with pytest.raises(NotFoundError):
        eve.export(tasks=["h1"])
    with pytest.raises(NotFoundError):
        eve.delete("task", "h1")


def test_an_edit_of_an_old_version_is_refused(cluster):
    cluster.apply("project: f\ntasks: {f1: {run: a}}")
    version = cluster.client.get_task("f1").version
    cluster.apply("project: f\ntasks: {f1: {run: b}}", task_versions={"f1": version})
    with pytest.raises(ConflictError):
        cluster.apply("project: f\ntasks: {f1: {run: c}}", task_versions={"f1": version})


def test_a_file_larger_than_one_message_goes_both_ways_and_one_over_the_limit_is_refused(cluster):
    def file(count):
        tasks = [{"name": f"g{number:03}", "script": "s", "description": "x" * 50_000} for number in range(count)]
        return Definitions(project="g", tasks=tasks)

    assert len(cluster.client.apply(file(120)).changes) == 120
    assert cluster.client.export(project="g") == file(120)
    with pytest.raises((InvalidError, RefusedError), match="16 MiB"):
        cluster.client.apply(file(400))
