"""Events over HTTP."""

import http.client

import pytest

from tests.support.console import Visitor, token_of

PASSWORD = "sésame ouvre:toi"
BASIC = ("anyone", PASSWORD)


@pytest.fixture(scope="module")
def sender(module_cluster):
    module_cluster.apply(f"""
        tasks:
          hook:
            run: cat "$ONCUE_PAYLOAD"; printf ' %s' "$value"; echo 7 > "$ONCUE_RESULT"
            params: {{value: none}}
            triggers: [{{event: {{password: '{PASSWORD}'}}}}]
          open: {{run: 'true', triggers: [{{event: open}}]}}
          stuck: {{run: 'true', trigger_path: never, triggers: [{{event: {{password: '{PASSWORD}'}}}}]}}
          joined:
            run: 'true'
            triggers: [{{all: [{{event: {{name: half, password: '{PASSWORD}'}}}}, {{after: stuck}}]}}]
    """)
    with Visitor(module_cluster.server.http_url) as visitor:
        yield visitor


def test_the_query_gives_params_the_body_the_payload_and_waiting_the_result(sender, module_cluster):
    answer = sender.post("/events/hook?value=a%26b+%C3%A9&oncue.wait=60", content=b"\x00\xff", auth=BASIC)
    (run,) = answer.json()["runs"]
    assert (answer.status_code, run["task"], run["status"], run["result"]) == (200, "hook", "completed", 7)
    assert module_cluster.client.output(run["id"]) == b"\x00\xff" + " a&b é".encode()


def test_a_run_that_has_not_ended_is_accepted_and_says_what_it_waits_for(sender):
    bearer = {"Authorization": f"Bearer {PASSWORD}".encode()}
    answer = sender.post("/events/stuck", headers=bearer | {"Oncue-Wait": "1s"})
    assert answer.status_code == 202
    assert "never" in answer.json()["runs"][0]["reason"]


def test_a_member_of_an_all_is_accepted_with_no_run(sender):
    answer = sender.post("/events/half", auth=BASIC)
    assert (answer.status_code, answer.json()["runs"], answer.json()["no_runs"][0]["task"]) == (202, [], "joined")


def test_an_event_with_no_password_takes_an_operators_token(sender, module_cluster):
    def status(role):
        token = token_of(module_cluster, role, role)
        return sender.post("/events/open", headers={"Authorization": f"Bearer {token}"}).status_code

    assert (status("operator"), status("viewer")) == (202, 403)


def test_a_console_session_or_another_sites_page_fires_nothing(sender, module_cluster):
    with Visitor(module_cluster.server.http_url) as admin:
        admin.sign_in(module_cluster.token)
        assert admin.post("/events/open").status_code == 401
    assert sender.post("/events/hook", auth=BASIC, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_a_wrong_password_and_an_unknown_name_get_the_same_answer(sender):
    wrong, unknown = sender.post("/events/hook", auth=("", "guess")), sender.post("/events/nothing", auth=BASIC)
    assert (wrong.status_code, wrong.json()) == (unknown.status_code, unknown.json())
    assert wrong.status_code == 403


def test_a_repeated_key_gives_the_same_run(sender):
    def fire(key):
        return sender.post("/events/hook", auth=BASIC, headers={"Idempotency-Key": key}).json()["runs"][0]["id"]

    assert fire("a") == fire("a") != fire("b")


def test_a_value_fires_only_when_it_rises(sender):
    answers = [sender.post("/events/stuck", auth=BASIC, headers={"Oncue-Value": value}) for value in "5546"]
    assert [answer.status_code for answer in answers] == [202, 409, 409, 202]
    assert "not higher" in answers[1].json()["no_runs"][0]["reason"]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("other=1", 'no parameter "other"'),
        ("value=1&value=2", "given twice"),
        ("value=%ff", "UTF-8"),
        ("oncue.value=much", "value: "),
        ("oncue.wait=long", "wait: "),
        ("oncue.wait=" + "9" * 30, "wait: "),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(sender, query, said):
    answer = sender.post(f"/events/hook?{query}", auth=BASIC)
    assert answer.status_code == 400
    assert said in answer.json()["error"]


def test_other_methods_and_garbled_credentials_are_refused(sender):
    assert sender.get("/events/hook", auth=BASIC).status_code == 405
    answer = sender.post("/events/hook", headers={"Authorization": "Basic !"})
    assert answer.status_code == 401
    assert "Basic" in answer.headers["www-authenticate"]


def test_a_payload_of_exactly_the_limit_is_taken(sender):
    assert sender.post("/events/stuck", content=bytes(1 << 20), auth=BASIC).status_code == 202


@pytest.mark.parametrize(
    ("header", "sent"),
    [({"Content-Length": str(1 << 30)}, b""), ({"Transfer-Encoding": "chunked"}, b"100001\r\n" + bytes(0x100001))],
    ids=["declared", "chunked"],
)
def test_a_larger_payload_is_refused_before_its_end(sender, module_cluster, header, sent):
    connection = http.client.HTTPConnection("127.0.0.1", module_cluster.server.http_port, timeout=30)
    connection.request("POST", "/events/hook", sent, header | {"Authorization": "Bearer any"})
    answer = connection.getresponse()
    assert answer.status == 413
    assert b"1 MiB" in answer.read()
    connection.close()


@pytest.mark.parametrize("header", ["X-GitHub-Delivery", "webhook-id"])
def test_a_delivery_that_its_sender_repeats_makes_one_run(sender, header):
    def fire(delivery):
        return sender.post("/events/hook", auth=BASIC, headers={header: header + delivery}).json()["runs"][0]["id"]

    assert fire("a") == fire("a") != fire("b")


def test_stripe_names_a_delivery_in_its_body(sender):
    def fire(**event):
        answer = sender.post("/events/hook", auth=BASIC, headers={"Stripe-Signature": "t=1,v1=0"}, json=event)
        return answer.json()["runs"][0]["id"]

    assert fire(id="evt_1", pending_webhooks=2) == fire(id="evt_1", pending_webhooks=1) != fire(id="evt_2")


def test_a_final_refusal_is_no_failure_to_a_sender_of_web_hooks(sender, module_cluster):
    module_cluster.client.set_enabled("open", False)
    gitlab = {"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": module_cluster.token}
    answer = sender.post("/events/open", headers=gitlab)
    module_cluster.client.set_enabled("open", True)
    assert (answer.status_code, answer.json()["no_runs"][0]["reason"]) == (200, "the task is disabled")


def test_each_challenge_has_a_header_of_its_own_with_basic_first(sender):
    assert sender.post("/events/hook").headers.get_list("www-authenticate") == ['Basic realm="oncue"', "Bearer"]
