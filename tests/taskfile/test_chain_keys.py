"""The written forms of `approval`, `each`, `inputs`, `ok_exit_codes` and `by`."""

import jsonschema
import pytest
import yaml

from oncue.taskfile import TaskFileError, dump, json_schema, parse
from oncue.v1.task_pb2 import Approval, Each

FILE = """\
tasks:
  a:
    approval: true
    each: {in: [x, '010'], as: TABLE, at_once: 3}
  b:
    inputs: {ROWS: a.0.rows}
    ok_exit_codes: [0, 24]
    approval: false
    each: {from: a.tables, at_once: 25%, stop_after_failures: 1}
  c:
    approval: {by: [ana, bo], not_by_starter: true}
    each: {of: rows}
"""


def task(text):
    return parse(f"tasks:\n  t:\n    {text}".encode()).definitions.tasks[0]


def test_they_are_read_written_back_as_typed_and_fit_the_schema():
    definitions = parse(FILE.encode()).definitions
    a, b, c = definitions.tasks
    assert a.HasField("approval") and a.approval == Approval()
    assert (b.approval, c.approval) == (Approval(required=False), Approval(by=["ana", "bo"], not_by_starter=True))
    assert a.each == Each(listed=["x", "010"], variable="TABLE", at_once="3")
    assert dump(definitions) == FILE
    jsonschema.validate(yaml.safe_load(FILE), json_schema())


def test_other_spellings():
    assert task("approval: Yes") == task("approval: true") != task("approval: off")
    assert task("approval: {by: ' ana'}").approval.by == ["ana"]
    assert task("triggers: [{all: [{after: a}], by: 'REGION '}]").triggers[0].by == "REGION"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("approval:", "expected true, false or a map"),
        ("approval: ana", "expected true, false or a map"),
        ("approval: [ana]", "expected true, false or a map"),
        ("approval: {by: []}", "names nobody"),
        ("approval: {by: }", "names nobody"),
        ("each: [a, b]", "keys such as in, from"),
        ("each: {items: [a]}", "did you mean 'in'"),
        ("each: {in: [a], max_parallel: 2}", "did you mean 'at_once'"),
        ("each: {of: tables}", "files, rows or agents"),
        ("inputs: extract.rows", "a map by name"),
    ],
)
def test_a_slip_is_refused(text, words):
    with pytest.raises(TaskFileError, match=words):
        task(text)
