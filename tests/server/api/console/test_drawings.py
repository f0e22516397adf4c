"""What the console lays out or marks up, with no server."""

import asyncio
import re

import pytest

from oncue.server.api.console.drawings import grid
from oncue.server.api.console.links import linked
from oncue.v1.chain_service_pb2 import Chain
from oncue.v1.run_pb2 import Run


def test_a_grid_that_is_cut_short_keeps_the_rows_with_a_failure():
    runs = [Run(id=n, task=f"t{n}", parent_id=int(n > 1), status=Run.STATUS_COMPLETED) for n in range(1, 60)]
    runs[-1].status = Run.STATUS_FAILED
    drawn = asyncio.run(grid.draw("t1", [Chain(id=1, runs=runs)]))
    assert (list(drawn.rows), drawn.left_out) == ([*(f"t{n}" for n in range(1, 40)), "t59"], 19)


@pytest.mark.parametrize(
    ("sentence", "targets"),
    [
        ('The trigger "watch" made no run 177 times: it could not be read.', []),
        ("Run 8 of load failed: 1 of 5 parts did not complete.", ["/runs/8", "/tasks/load"]),
        ("It needs load, whose last run, 12, failed.", ["/tasks/load", "/runs/12"]),
        ("parts did not start: run 8 of load failed.", ["/tasks/parts", "/runs/8", "/tasks/load"]),
    ],
)
def test_only_what_a_sentence_names_is_a_link(sentence, targets):
    (line,) = linked([sentence], "default", lambda _, name: name in ("load", "parts"))
    assert re.findall(r'href="([^"]+)"', line.text) == targets


def test_quoted_output_keeps_its_indentation():
    lines = linked(["  Its output ended:", "    x = y", "        ^"], "default", lambda *_: False)
    assert [line.text for line in lines if line.is_output] == ["x = y", "    ^"]
