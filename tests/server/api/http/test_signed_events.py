"""Signed web hooks: the senders' own published values, and whole deliveries to a real server."""

import base64
import hmac
import json
import time

import pytest

from oncue.client import AccessError, DefinitionsError
from oncue.server.access.signatures import verify
from tests.support.console import Visitor

# From GitHub's "Validating webhook deliveries", and from the tests of the Standard Webhooks libraries.
GITHUB = (
    "It's a Secret to Everybody",
    {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
    b"Hello, World!",
)
STANDARD = (
    "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
    {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    },
    b'{"test": 2432232314}',
)
# Stripe publishes no fixed value. This one was made by generate_signature_header in its Python library.
STRIPE = (
    "whsec_test_secret",
    {"stripe-signature": "t=1700000000,v1=aafb6f8becb4b5db5da0da34d6fb419de5f0866d738651a835f821a8a96cf1f3"},
    b'{"id": "evt_test_webhook", "object": "event"}',
)
SECRET = STANDARD[0]


@pytest.mark.parametrize(("scheme", "example"), {"github": GITHUB, "stripe": STRIPE, "standard": STANDARD}.items())
def test_a_senders_own_example_is_valid_and_no_change_of_it_is(scheme, example):
    secret, headers, body = example
    assert verify(scheme, secret, headers, body)
    assert not verify(scheme, secret, headers, body + b"\n")
    for wrong in ("", "whsec_", "é", secret[:-2] + "AA"):
        assert not verify(scheme, wrong, headers, body)
    for name, value in headers.items():
        for changed in ("", "é", value[:3] + "0" + value[3:]):
            assert not verify(scheme, secret, headers | {name: changed}, body)


def signed(scheme, body, *, secret=SECRET, age=0, id="msg_1"):
    now = int(time.time()) - age
    if scheme == "github":
        return {"X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()}
    if scheme == "stripe":
        mac = hmac.digest(secret.encode(), b"%d.%b" % (now, body), "sha256").hex()
        return {"Stripe-Signature": f"t={now},v1=00,v1={mac},v0=00"}
    mac = base64.b64encode(hmac.digest(base64.b64decode(secret[6:]), f"{id}.{now}.".encode() + body, "sha256"))
    return {"webhook-id": id, "webhook-timestamp": str(now), "webhook-signature": f"v1,AAAA v1,{mac.decode()}"}


SCHEMES = ["github", "stripe", "standard"]


@pytest.fixture(scope="module")
def sender(module_cluster):
    job = """run: 'cat "$ONCUE_HEADERS" > "$ONCUE_RESULT"; cat "$ONCUE_PAYLOAD"', params: {A: ''}"""
    event = f"password: {SECRET}, headers: [X-GitHub-Event, X-Absent]"
    tasks = [f"{name}: {{{job}, triggers: [{{event: {{signature: {name}, {event}}}}}]}}" for name in SCHEMES]
    module_cluster.apply(f"tasks: {{{', '.join(tasks)}}}")
    with Visitor(module_cluster.server.http_url) as visitor:
        yield visitor


def deliver(sender, scheme, body, more=None, query="", **how):
    return sender.post(f"/events/{scheme}{query}", content=body, headers=signed(scheme, body, **how) | (more or {}))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_signed_body_runs_once_with_the_headers_that_the_trigger_lists(sender, module_cluster, scheme):
    def run_id(body, unsigned, **how):
        more = {"X-GitHub-Event": "push", "X-GitHub-Delivery": unsigned, "Idempotency-Key": unsigned}
        return deliver(sender, scheme, body, more, **how).json()["runs"][0]["id"]

    first = run_id(b'{"id": "evt_1"}', "a")
    assert run_id(b'{"id": "evt_1"}', "b", age=200) == first != run_id(b'{"id": "evt_2"}', "a", id="msg_2")
    client = module_cluster.client
    assert client.wait(first, timeout=60).result == {"X-GitHub-Event": "push"}
    assert json.loads(client.output(first)) == {"id": "evt_1"}
    assert client.wait(client.retry(first)[0].id, timeout=60).result == {"X-GitHub-Event": "push"}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_nothing_but_the_signature_opens_a_signed_event(sender, module_cluster, scheme):
    before = len(module_cluster.client.runs(task=scheme))
    assert deliver(sender, scheme, b"x", secret=SECRET[:-4] + "AAAA").status_code == 403
    for credential in (SECRET, module_cluster.token):
        assert sender.post(f"/events/{scheme}", auth=("", credential)).status_code == 403
    with pytest.raises(AccessError, match="signature"):
        module_cluster.client.fire(scheme, password=SECRET)
    for query, more in [("?A=1", {}), ("?oncue.value=9", {}), ("", {"Oncue-Wait": "1"})]:
        answer = deliver(sender, scheme, b"x", more, query, id="outside")
        assert answer.status_code == 400 and "covers only the body" in answer.text
    assert len(module_cluster.client.runs(task=scheme)) == before


def test_the_headers_of_a_member_reach_the_run_of_its_all_and_each_part(sender, module_cluster):
    module_cluster.apply("""
        tasks:
          built: {run: "true"}
          joined:
            run: cat "$ONCUE_HEADERS" > "$ONCUE_RESULT"; cat "$ONCUE_PAYLOAD"
            each: {in: [a, b]}
            triggers: [{all: [{after: built}, {event: {name: tagged, password: secret, headers: [X-Tag]}}]}]
    """)
    tags = [(b"X-Tag", "Zoë".encode()), (b"x-tag", b"2")]
    assert sender.post("/events/tagged", content=b"v1", auth=("", "secret"), headers=tags).status_code == 202
    client = module_cluster.client
    joined = client.wait_chain(client.run("built").id, timeout=60).runs[-1]
    assert joined.result == [{"X-Tag": "Zoë, 2"}] * 2 and client.output(joined.id) == b"[a] v1\n[b] v1\n"


@pytest.mark.parametrize("age", [400, -400])
@pytest.mark.parametrize("scheme", ["stripe", "standard"])
def test_a_signed_time_must_be_near_the_servers(sender, scheme, age):
    answer = deliver(sender, scheme, b"x", age=age)
    assert (answer.status_code, answer.json()["reason"]) == (403, "stale_signature")


def test_a_final_refusal_is_a_success_and_lack_of_room_asks_for_a_repeat(sender, module_cluster):
    client = module_cluster.client
    client.set_enabled("github", False)
    answer = deliver(sender, "github", b"off")
    assert (answer.status_code, answer.json()["no_runs"][0]["reason"]) == (200, "the task is disabled")
    client.set_enabled("github", True)
    client.set_queue_state("default", "paused")
    client.run_many("github", [{"A": "x" * 65_000}] * 1040)
    assert deliver(sender, "github", b"full").status_code == 503


@pytest.mark.parametrize(
    ("event", "said"),
    [
        ("{signature: github}", "needs the secret"),
        ("{signature: gitlab, password: x}", "one of github, stripe, standard"),
        ("{headers: ['X-A: b']}", "not the name of an HTTP header"),
        ("{headers: Authorization}", "holds a credential"),
    ],
)
def test_a_mistake_in_the_trigger_is_refused(module_cluster, event, said):
    with pytest.raises(DefinitionsError, match=said):
        module_cluster.apply(f"tasks: {{wrong: {{run: x, triggers: [{{event: {event}}}]}}}}")
