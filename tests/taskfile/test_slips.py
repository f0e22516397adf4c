"""Slips in a task file or a crontab that must not pass for something else."""

import pytest

from oncue.taskfile import TaskFileError, crontab, parse
from oncue.v1.schedule_pb2 import Schedule


def task(text):
    return parse(("tasks:\n  t:\n    " + text.replace("\n", "\n    ") + "\n").encode(), "f").definitions.tasks[0]


def error(text):
    with pytest.raises(TaskFileError) as caught:
        task(text)
    (only,) = caught.value.errors
    return only


@pytest.mark.parametrize(
    "schedule",
    ["", "{cron: }", '{cron: ""}', "{cron: null}", "{at: }", "{at: []}", "{continuously: no, weekdays: mon}"],
)
def test_an_emptied_schedule_does_not_become_every_midnight(schedule):
    assert error(f"triggers:\n- schedule: {schedule}").startswith("f:4: tasks.t.triggers.0.schedule")


def test_a_schedule_may_leave_its_kind_out_or_set_the_unused_ones_to_null():
    def read(text):
        return task(f"triggers: {{schedule: {text}}}").triggers[0].schedule

    assert read("{}") == Schedule()
    assert read("{cron: null, continuously: false, every: 5m}").every.seconds == 300
    assert read("{cron: null, at: '00:00'}") == read("{at: midnight}")


@pytest.mark.parametrize("key", ["user", "queue", "cwd", "trigger_path", "timezone", "run_as", "script"])
def test_a_blank_does_not_fall_back_to_the_default(key):
    assert error(f"{key}:") == f"f:3: tasks.t.{key}: has no value"
    assert task(f"{key}: null") == task("title: null")


def test_a_title_may_be_blank_and_a_list_commented_out():
    assert task("run: x\ntitle:\ndescription:\nneeds:\nenv:\ntriggers:\n# - after: other") == task("run: x")


@pytest.mark.parametrize("line", ['run: echo "build #5"', "run: sed 's/é #.*//' f", 'args: --label "no #1" -v'])
def test_a_command_is_not_cut_at_a_hash_between_its_quotes(line):
    assert error(line).startswith("f:3: YAML ends this command at ' #'")


def test_a_comment_may_follow_a_command():
    assert task("run: echo 'a'  # it's fine").run.line == "echo 'a'"
    assert task("""run: echo "it's" # fine""").run.line == '''echo "it's"'''
    assert task("""run: echo "it's" # Bob's""").run.line == '''echo "it's"'''
    assert task('run: |\n  echo "build #5"').run.line == 'echo "build #5"\n'


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("triggers: {after: [a, b]}", "for all, use `all`"),
        ("triggers:\n  after: a\n  event: {}", "start each trigger with '- '"),
        ("params: {A: {secret: x}}", "under `env`"),
        ("triggers: {schedule: {time: 8:00}}", "did you mean 'at'?"),
        ("triggers: {schedule: {until: 2027-01-04}}", "did you mean 'expire'?"),
    ],
)
def test_the_advice_fits_the_slip(text, advice):
    assert advice in error(text)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("tar cf a-$(date +%F).tar a", "bare %"),
        ("date -u '+%F' > day", "bare %"),
        (r"tar cf a-$(date +\%F).tar a", None),
        ("mail ops%Hello", "is its input"),
        ("www-data php cron.php", "--system"),
    ],
)
def test_importing_points_out_a_line_that_cannot_mean_what_it_says(command, advice):
    notes = crontab.convert(f"0 2 * * * {command}\n".encode(), "jobs").notes
    assert [advice in note for note in notes] == ([True] if advice else [])


@pytest.mark.parametrize("key", ["depends_on", "dependencies", "upstream"])
def test_a_dependency_is_pointed_to_after_since_needs_would_start_nothing(key):
    assert error(f"{key}: [a]").endswith("write `triggers: [{after: TASK}]`")


@pytest.mark.parametrize("text", ['"0 2 * * *"', "02:30", "every 5 minutes"])
def test_a_schedule_given_as_text_is_shown_its_forms(text):
    assert '{at: "02:30"}, {every: 5m} or {cron: "0 2 * * *"}' in error(f"triggers: [{{schedule: {text}}}]")
