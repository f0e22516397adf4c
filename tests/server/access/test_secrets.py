"""Secrets and the key file, on a real server."""

import pytest

from oncue.client.errors import AccessError, NotFoundError, RefusedError
from tests.support.raw_calls import open_channel, outcome, start_call
from tests.support.waiting import wait_until

SET, LITERAL, IN_URL = "set-by-hand-7731", "literal-password-4410", "url-password-9092"


def test_no_secret_or_token_is_in_the_store_the_logs_or_any_answer(empty_cluster):
    cluster = empty_cluster
    cluster.add_server("--log-level", "debug")
    agent_token = cluster.client.create_token(queues=["default"]).text
    cluster.add_agent("--log-level", "debug", token=agent_token)
    client = cluster.client
    client.set_secret("by-hand", SET)
    applied = cluster.apply(f"""
        connections:
          shop: {{url: "postgresql://reader:{IN_URL}@127.0.0.1/shop"}}
        tasks:
          leak:
            run: printf %s "$S" > received; echo "it is $S"; exit 1
            env: {{S: {{secret: by-hand}}}}
            triggers: [{{event: {{password: {LITERAL}}}}}]
    """)
    stranger = cluster.connect("")
    with pytest.raises(AccessError):
        stranger.fire("leak", password=LITERAL + "?")
    run = client.wait(stranger.fire("leak", password=LITERAL).runs[0].id, timeout=60)
    assert (cluster.work / "received").read_text() == SET
    assert client.output(run.id).startswith(b"it is ")

    answers = [applied, run, client.output(run.id), client.export(), client.why("leak"), client.decisions("leak")]
    answers += [client.get_task("leak").message, client.secrets(), client.audit(), client.tokens()]
    places = {"answers": repr(answers).encode(), "metrics": cluster.server.get("/metrics")[1].encode()}
    places["backup"] = b"".join(client.backup())
    wait_until(lambda: not list(cluster.agent.folder.glob("agents/*/work/*")))  # or a file might vanish while read
    places |= {str(path): path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file()}
    hidden = [SET, LITERAL, IN_URL, agent_token.split("_")[2], cluster.token.split("_")[2]]
    found = {(place, text) for place, data in places.items() for text in hidden if text.encode() in data}
    assert found == {(str(cluster.work / "received"), SET), (str(cluster.server.folder / "admin.token"), hidden[-1])}


def test_a_wrong_key_refuses_to_start_and_the_right_one_still_opens_the_secrets(empty_cluster):
    cluster = empty_cluster
    server = cluster.add_server()
    cluster.client.set_secret("hook", SET)
    cluster.apply("tasks: {go: {run: date, triggers: [{event: {password: {secret: hook}}}]}}")
    server.stop()
    key = cluster.key_file.read_text()
    cluster.key_file.write_text("ab" * 32)

    assert server.start(wait=False).process.wait(60) == 1
    assert "is not the one that this store was made with" in server.log
    assert "Traceback" not in server.log

    cluster.key_file.write_text(key)
    server.start()
    assert cluster.connect("").fire("go", password=SET).runs


@pytest.mark.parametrize(("value", "warning"), [("", "empty"), ("12345", "not masked"), ("123456", ""), ("äöü", "")])
def test_setting_a_secret_that_is_too_short_to_mask_warns(module_cluster, value, warning):
    given = module_cluster.client.set_secret("short", value)
    assert warning in given
    assert bool(given) == bool(warning)


def test_a_secret_may_have_64_kib_and_no_more(module_cluster):
    module_cluster.client.set_secret("big", "x" * 65536)
    with pytest.raises(RefusedError, match="64 KiB"):
        module_cluster.client.set_secret("big", "x" * 65537)


def test_a_secret_in_use_cannot_be_deleted_and_a_new_value_reaches_the_next_run(module_cluster):
    cluster, client = module_cluster, module_cluster.client
    client.set_secret("used", "first value")
    cluster.apply("""tasks: {uses: {run: 'printf %s "$S" > seen', env: {S: {secret: used}}}}""")
    cluster.run("uses")
    client.set_secret("used", "second value")
    cluster.run("uses")
    assert (cluster.work / "seen").read_text() == "second value"
    with pytest.raises(RefusedError, match='task "uses" uses it'):
        client.delete_secret("used")
    client.delete("task", "uses")
    client.delete_secret("used")
    with pytest.raises(NotFoundError):
        client.delete_secret("used")


def test_an_empty_secret_opens_no_event(module_cluster):
    module_cluster.client.set_secret("blank", "")
    module_cluster.apply("tasks: {blank: {run: date, triggers: [{event: {password: {secret: blank}}}]}}")
    with pytest.raises(AccessError):
        module_cluster.connect("").fire("blank", password="")


def test_guessing_is_refused_like_an_unknown_name_and_locks_nobody_out(module_cluster):
    module_cluster.apply(f"tasks: {{guarded: {{run: date, triggers: [{{event: {{password: {LITERAL}}}}}]}}}}")
    with open_channel(module_cluster.server) as channel:
        guesses = [start_call(channel, "Fire", "", [{"name": "guarded", "password": str(n)}]) for n in range(150)]
        assert module_cluster.connect("").fire("guarded", password=LITERAL).runs
        unknown = outcome(start_call(channel, "Fire", "", [{"name": "unknown", "password": LITERAL}]))
        assert unknown[0] == "PERMISSION_DENIED"
        assert outcome(guesses[0]) == unknown
