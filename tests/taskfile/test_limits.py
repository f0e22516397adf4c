"""Hostile sizes are parsed in a child with capped memory, where a crash shows as a failure."""

import subprocess
import sys

import pytest

from oncue.taskfile import TaskFileError, from_data, parse
from oncue.v1.trigger_pb2 import Trigger

MIB = 2**20
CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)
from oncue import taskfile
try:
    print(len(taskfile.read(sys.argv[1]).definitions.tasks), "tasks")
except taskfile.TaskFileError as error:
    print(error.errors[-1])
"""


def laughs():
    levels = (f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 20))
    return "x-0: &a0 []\n" + "".join(levels)


def variables_of_variables():
    levels = (f"  a{n}: [{', '.join([f'{{var: a{n - 1}}}'] * 10)}]\n" for n in range(1, 20))
    return "tasks: {t: {run: {var: a19}}}\nvars:\n  a0: []\n" + "".join(levels)


FILES = {
    "large": (lambda: "#" * (16 * MIB + 1), "limit of 16 MiB"),
    "just fits": (lambda: "tasks: {a: {}}\n".ljust(16 * MIB, "#"), "1 tasks"),
    "deep lists": (lambda: "[" * MIB, "limit of 32 levels"),
    "deep maps": (lambda: '{"a":' * MIB, "limit of 32 levels"),
    "deep blocks": (lambda: "- " * MIB, "limit of 32 levels"),
    "deep keys": (lambda: "? " * MIB, "limit of 32 levels"),
    "aliases of aliases": (laughs, "aliases expanded the file is larger"),
    "variables of variables": (variables_of_variables, "variables filled in the file is larger"),
    "aliases of text": (lambda: f"x-a: &a {'a' * MIB}\nx-b: [{'*a,' * 1000}]", "aliases expanded the file is larger"),
    "deep aliases": (
        lambda: "x-0: &a0 []\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)),
        "aliases expanded the file is nested deeper",
    ),
    "many errors": (lambda: "".join(f"k{n}: 1\n" for n in range(20_000)), "stopped after 1000 errors"),
    "many duplicates": (lambda: "a: 1\n" * MIB, "stopped after 1000 errors"),
    "many tasks": (lambda: "tasks:\n" + "".join(f"  t{n}: {{run: a}}\n" for n in range(100_000)), "100000 tasks"),
}


def outcome(path):
    return subprocess.run([sys.executable, "-c", CHILD, path], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("case", FILES)
def test_a_file_at_or_past_a_limit_is_answered_in_little_memory(case, tmp_path):
    make, expected = FILES[case]
    (tmp_path / "f").write_text(make())
    assert expected in outcome(tmp_path / "f")


def test_a_file_without_an_end_is_refused():
    assert "limit of 16 MiB" in outcome("/dev/zero")


@pytest.mark.parametrize("template", ["x-a: {}", "x-a: &a [[]]\nx-b: {}"])
def test_nesting_may_be_32_deep_and_no_more(template):
    def nested(levels):
        inner = "*a" if "&a" in template else "[[]]"
        return template.format("[" * (levels - 3) + inner + "]" * (levels - 3)).encode()

    assert not parse(nested(32)).definitions.tasks
    with pytest.raises(TaskFileError, match="32 levels"):
        parse(nested(33))


def test_plain_data_that_holds_itself_is_refused():
    data = {}
    data["all"] = [data]
    with pytest.raises(TaskFileError, match="32 levels"):
        from_data(Trigger, data)
