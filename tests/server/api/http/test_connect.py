"""The API over HTTP: as curl uses it, and through a client that the Connect project generates."""

import base64
import gzip
import importlib
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from connectrpc.code import Code
from connectrpc.compat import google_protobuf_json_codec
from connectrpc.errors import ConnectError

import oncue.v1
from oncue import taskfile
from oncue.server.api.http.connect import http_methods
from oncue.v1 import definition_service_pb2
from oncue.v1 import run_service_pb2 as pb
from tests.support.console import Visitor, token_of
from tests.support.raw_calls import open_channel, outcome, start_call
from tests.support.waiting import program

RUNS = "/oncue.v1.RunService"
JSON = {"Content-Type": "application/json"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def http(module_cluster):
    module_cluster.apply("""
        tasks:
          greet: {run: echo "hello $WHO", params: {WHO: world}, triggers: [{event: {password: sesame}}]}
          stuck: {run: x, trigger_path: never}
    """)
    with Visitor(module_cluster.server.http_url) as visitor:
        visitor.headers.update(bearer(module_cluster.token))
        yield visitor


def test_curl_runs_a_task_waits_for_it_and_reads_its_output(http, module_cluster):
    def curl(name, **request):
        options = ["-sS", "--noproxy", "*", "--oauth2-bearer", module_cluster.token, "--json", json.dumps(request)]
        lines = subprocess.check_output([program("curl"), *options, f"{module_cluster.server.http_url}{RUNS}/{name}"])
        return [json.loads(line) for line in lines.splitlines()]

    (run,) = curl("RunTask", task="greet", params={"WHO": "Zoë"})
    assert curl("WaitRun", id=run["id"])[0]["status"] == "STATUS_COMPLETED"
    assert (
        b"".join(base64.b64decode(piece["data"]) for piece in curl("ReadOutput", id=run["id"])).decode()
        == "hello Zoë\n"
    )
    assert curl("ReadOutput", id=10**9)[0]["code"] == "not_found"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder, protos = tmp_path_factory.mktemp("generated"), Path(oncue.v1.__file__).parents[2]
    plugin = program(
        "protoc-gen-connectrpc",
        Path(sys.executable).parent,
        Path(importlib.import_module("connectrpc").__file__).parents[4] / "bin",
    )
    options = [f"-I{protos}", f"--plugin={plugin}", f"--connectrpc_out={folder}", "--connectrpc_opt=protobuf=google"]
    files = [f"oncue/v1/{name}_service.proto" for name in ("run", "definition")]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *files], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(oncue.v1, "__path__", [*oncue.v1.__path__, str(folder / "oncue" / "v1")])
        runs, definitions = (
            importlib.import_module(f"oncue.v1.{name}_service_connect") for name in ("run", "definition")
        )
    return runs.RunServiceClientSync, definitions.DefinitionServiceClientSync


@pytest.mark.parametrize("form", ["proto", "json"])
def test_a_generated_client_makes_every_kind_of_call(http, module_cluster, generated, form):
    options = {"codec": google_protobuf_json_codec()} if form == "json" else {}
    runs, definitions = (kind(module_cluster.server.http_url, **options) for kind in generated)
    admin = {"headers": bearer(module_cluster.token)}
    parsed = taskfile.parse(f"tasks: {{{form}: {{run: echo hi}}}}".encode(), "tasks.yaml").definitions
    parts = [definition_service_pb2.ApplyRequest(), definition_service_pb2.ApplyRequest(definitions=parsed)]
    assert form in [change.name for answer in definitions.apply(iter(parts), **admin) for change in answer.changes]
    run = runs.run_task(pb.RunTaskRequest(task=form), **admin)
    assert [piece.data for piece in runs.read_output(pb.ReadOutputRequest(id=run.id, follow=True), **admin)] == [
        b"hi\n"
    ]
    with pytest.raises(ConnectError, match="there is no task") as refused:
        runs.run_task(pb.RunTaskRequest(task="nothing"), **admin)
    assert refused.value.code == Code.NOT_FOUND
    with pytest.raises(ConnectError) as refused:
        list(runs.read_output(pb.ReadOutputRequest(id=run.id)))
    assert refused.value.code == Code.UNAUTHENTICATED


@pytest.mark.parametrize("role", ["nobody", "viewer", "agent"])
def test_every_call_has_the_same_roles_as_over_grpc(http, module_cluster, role):
    token = ""
    if role != "nobody":
        made = role == "agent" and module_cluster.client.create_token(queues=["spare"]).text
        token = made or token_of(module_cluster, role, role)
    with Visitor(module_cluster.server.http_url) as caller, open_channel(module_cluster.server) as channel:
        for path, method in http_methods().items():
            with caller.stream("POST", path, json={}, headers=bearer(token) if token else {}) as answer:
                code = "OK" if answer.status_code == 200 else json.loads(answer.read())["code"].upper()
            assert code == outcome(start_call(channel, method.name, token, [{}]), first_only=method.gives_stream)[0], (
                path
            )


def test_an_event_needs_only_its_password(http, module_cluster):
    with Visitor(module_cluster.server.http_url) as stranger:
        fire = {"name": "greet", "password": "sesame"}
        assert stranger.post("/oncue.v1.EventService/Fire", json=fire).json()["runs"][0]["task"] == "greet"


def test_a_console_session_is_no_credential(module_cluster):
    with Visitor(module_cluster.server.http_url) as browser:
        assert browser.sign_in(module_cluster.token).post(f"{RUNS}/ListRuns", json={}).status_code == 401


@pytest.mark.parametrize(
    ("name", "body", "headers", "status", "said"),
    [
        ("RunTask", b'{"tasc": "greet"}', JSON, 400, 'no field named "tasc"'),
        ("RunTask", b'{"task": 1', JSON, 400, "Failed to load JSON"),
        ("RunTask", b'{"task": "a", "task": "b"}', JSON, 400, "duplicate key"),
        ("RunTask", b'{"task": "greet", "params": {"N": 2}}', JSON, 400, "params.N must be text"),
        ("Submit", b'{"run": "date"}', JSON, 400, "run must be an object, with some of the keys line, items"),
        ("ListRuns", b'{"statuses": ["failed"]}', JSON, 400, "statuses[0] must be one of STATUS_"),
        ("WaitRun", b'{"id": 1, "timeout": 60}', JSON, 400, 'timeout must be text, such as "60s"'),
        ("RunTask", b"[]", JSON, 400, "a JSON object"),
        ("RunTask", b"\xff", JSON, 400, "utf-8"),
        ("RunTask", b'{"params":' * 5000, JSON, 400, "JSON"),
        ("RunTask", b"task=greet", {"Content-Type": "application/x-www-form-urlencoded"}, 415, "application/json"),
        ("RunTask", gzip.compress(bytes(33 << 20)), JSON | {"Content-Encoding": "gzip"}, 429, "decompressed"),
        ("RunTask", b"{}", JSON | {"Content-Encoding": "gzip"}, 400, "gzip"),
        ("RunTask", b"{}", JSON | {"Content-Encoding": "br"}, 501, "gzip"),
        ("RunTask", b"{}", JSON | {"Connect-Timeout-Ms": "soon"}, 400, "Connect-Timeout-Ms"),
        ("RunTask", b"{}", JSON | {"Sec-Fetch-Site": "cross-site"}, 403, "another site"),
        ("Nothing", b"{}", JSON, 404, "no such call"),
        ("ReadOutput", b"\0\0\0\0\x09{}", {"Content-Type": "application/connect+json"}, 200, "enveloped"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(http, name, body, headers, status, said):
    answer = http.post(f"{RUNS}/{name}", content=body, headers=headers)
    assert answer.status_code == status and said in answer.content.decode(errors="replace").replace("\\", "")


def test_agents_calls_are_not_offered(http):
    assert http.post("/oncue.v1.AgentService/SendOutput", json={}).status_code == 404


def test_a_deadline_ends_a_call(http):
    run = http.post(f"{RUNS}/RunTask", json={"task": "stuck"}).json()
    answer = http.post(f"{RUNS}/WaitRun", json={"id": run["id"]}, headers={"Connect-Timeout-Ms": "50"})
    assert (answer.status_code, answer.json()["code"]) == (504, "deadline_exceeded")


def test_revoking_a_token_ends_its_stream(http, module_cluster):
    module_cluster.client.set_user("brief", roles={"*": "viewer"})
    token = module_cluster.client.create_token(user="brief").text
    with http.stream("POST", f"{RUNS}/WatchRuns", json={}, headers=bearer(token)) as answer:
        lines = answer.iter_lines()
        assert next(lines) == "{}"
        module_cluster.client.delete_user("brief")
        assert json.loads(list(lines)[-1])["error"]["code"] == "unauthenticated"


def test_the_openapi_file_describes_every_call_and_fits_the_answers(http):
    document = http.get("/openapi.json").json()
    assert document["paths"].keys() == http_methods().keys()
    assert all(path["post"]["description"] for path in document["paths"].values())
    for schema in document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
        schema["additionalProperties"] = False
    http.post(f"{RUNS}/RunTask", json={"task": "greet", "params": {"WHO": "you"}})
    for path, request in {f"{RUNS}/ListRuns": {}, "/oncue.v1.TaskService/GetTask": {"task": "greet"}}.items():
        answer = http.post(path, json=request).raise_for_status().json()
        schema = document["paths"][path]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(answer, schema | {"components": document["components"]})
