"""Results, the exit codes that complete, and attachments that come with the lease."""

import json

import pytest

from oncue.agent.attempts import results
from oncue.agent.attempts.masking import Secrets
from oncue.agent.errors import JobError
from oncue.v1.agent_service_pb2 import Inputs
from oncue.v1.run_pb2 import Run
from tests.support.agent_rig import Rig


@pytest.fixture(scope="module")
def running_agent(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("agent")) as rig:
        rig.start_agent()
        yield rig


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (b"rows=5\n", {"rows": "5"}),
        (b"rows=       5\n", {"rows": "5"}),  # BSD wc
        (b"\r\nrows = 007 \r\n\r\nurl=a?b=c d\r\nnone=\r\n", {"rows": "007", "url": "a?b=c d", "none": ""}),
        (b"rows=1\rday=2\r", {"rows": "1", "day": "2"}),
        (b"rows=1\nrows=2", {"rows": "2"}),
        ("größe=ü\r\n".encode("utf-8-sig"), {"größe": "ü"}),
        ("rows=5\r\n".encode("utf-16"), {"rows": "5"}),
        (b'"a=b"', "a=b"),
        (b"key=is hush-hush", {"key": "is ***"}),
    ],
)
def test_a_result_may_be_lines_of_names_and_values(data, value):
    assert json.loads(results.from_file(data, Secrets(["hush-hush"]))) == value


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"tables=a\nb\n", "line 2 of ONCUE_RESULT is not NAME=VALUE"),
        (b"[1e999]", "not a finite number"),
        (b"[1e-9999999999999999999]", "out of range"),
        (b'"\\ud800"', "surrogates"),
        (b"done\n", "does not hold JSON or NAME=VALUE lines"),
        (b"rows=\xff\n", "can't decode"),
    ],
)
def test_what_is_neither_is_refused(data, words):
    with pytest.raises(JobError, match=words):
        results.from_file(data, Secrets([]))


def test_numbers_keep_their_digits():
    text = "[1.10,12345678901234567.89,123456789012345678901234567890,-0.00]"
    assert results.from_file(text.replace(",", ", ").encode(), Secrets(["hush-hush"])) == text


def test_a_result_may_be_1_mib(running_agent):
    report, _ = running_agent.run('printf \'"%01048574d"\' 0 > "$ONCUE_RESULT"')
    assert (report.status, len(report.outcome.result)) == (Run.STATUS_COMPLETED, 1 << 20)


@pytest.mark.parametrize(
    ("run", "codes", "reason"),
    [
        ("exit 24", [0, 24], ""),
        ("kill -PIPE $$", [0, 141], ""),
        ("exit 23", [0, 24], "exited with code 23"),
        ("true", [1], "exited with code 0, which `ok_exit_codes` does not list"),
        ('echo { > "$ONCUE_RESULT"; exit 24', [24], "ONCUE_RESULT does not hold JSON"),
    ],
)
def test_only_the_listed_exit_codes_complete(running_agent, run, codes, reason):
    report, _ = running_agent.run(run, ok_exit_codes=codes)
    assert report.status == (Run.STATUS_FAILED if reason else Run.STATUS_COMPLETED)
    assert report.outcome.reason.startswith(reason)


@pytest.mark.parametrize("fetched", [[], ["payload"]])
def test_an_inline_attachment_is_not_fetched_and_goes_with_the_run(running_agent, fetched):
    running_agent.attachments["payload"] = [b"fetched"]
    inputs = Inputs(attachments=["upstream", *fetched], inline={"upstream": b"inline "})
    _, output = running_agent.run('cat "$ONCUE_UPSTREAM" $ONCUE_PAYLOAD', inputs=inputs)
    assert output == b"inline " + b"fetched" * len(fetched)
    running_agent.wait(lambda: not list(running_agent.folder.glob("data/agents/*/work/*")))


def test_an_inline_attachment_outlasts_its_agent(rig):
    rig.start_agent()
    inputs = Inputs(attachments=["upstream"], inline={"upstream": b"kept"})
    lease = rig.start('touch began; until [ -e go ]; do sleep 0.05; done; cat "$ONCUE_UPSTREAM"', inputs=inputs)
    rig.wait((rig.folder / "began").exists)
    rig.agents[0].kill()
    rig.agents[0].wait()
    rig.start_agent()
    (rig.folder / "go").touch()
    assert (rig.report(lease).status, rig.output(lease)) == (Run.STATUS_COMPLETED, b"kept")
    rig.wait(lambda: not list(rig.folder.glob("data/agents/*/work/*")))
