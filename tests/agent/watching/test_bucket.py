"""Buckets, on MinIO. Every test names its endpoint and its keys, so nothing else is ever asked."""

import json
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import obstore
import pytest
from obstore.store import S3Store

from tests.support.certificates import write_certificate
from tests.support.readings import files, firings, read, reader
from tests.support.services.daemons import daemon
from tests.support.services.source_servers import PASSWORD
from tests.support.waiting import free_port, program, wait_until


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("minio"), free_port()
    (folder / "data/drop").mkdir(parents=True)
    env = {"MINIO_ROOT_USER": "ann", "MINIO_ROOT_PASSWORD": PASSWORD, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    url = f"http://127.0.0.1:{port}"
    with daemon(command, port, folder / "log", env=os.environ | env | {"HOME": str(folder)}):
        wait_until(lambda: httpx2.get(f"{url}/minio/health/cluster", trust_env=False).is_success)
        keys = {"access_key_id": "ann", "secret_access_key": PASSWORD}
        store = S3Store("drop", endpoint=url, client_options={"allow_http": True}, **keys)
        yield SimpleNamespace(url=url, store=store, connection={"url": url, "user": "ann", "password": PASSWORD})


@pytest.fixture
def bucket(minio):
    prefix = uuid.uuid4().hex

    def watch(path="", connection=minio.connection, **keys):
        source = {"url": f"s3://drop/{prefix}{path}", "connection": "c", "settle": "0s", **keys}
        return reader(connection | {"name": "c"}, bucket=source)

    def names(path="", **keys):
        return sorted(name.removeprefix(f"s3://drop/{prefix}/") for name in files(watch(path, **keys)()))

    def put(name, data=b"data", **options):
        obstore.put(minio.store, f"{prefix}/{name}", data, **options)

    return SimpleNamespace(prefix=prefix, watch=watch, names=names, put=put)


def test_a_prefix_is_listed_like_a_folder(minio, bucket):
    assert bucket.names() == []
    for name in ("a ü+.csv", "b.txt", "c.csv.part", "sub/d.csv", ".hidden/e.csv"):
        bucket.put(name)
    bucket.put("sub/_SUCCESS", b"")
    obstore.put(minio.store, f"{bucket.prefix}-beside/f.csv", b"data")
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"ann:{PASSWORD}", "--noproxy", "*", "--fail"]
    for marker in ("", "made-in-a-console/"):
        headers = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-H", "Content-Length: 0"]
        subprocess.run(
            [program("curl"), *signed, *headers, "-XPUT", f"{minio.url}/drop/{bucket.prefix}/{marker}"], check=True
        )
    assert bucket.names() == bucket.names("/") == ["a ü+.csv", "b.txt"]
    assert bucket.names(recursive=True) == ["a ü+.csv", "b.txt", "sub/_SUCCESS", "sub/d.csv"]
    assert bucket.names(recursive=True, pattern="*.csv") == ["a ü+.csv", "sub/d.csv"]
    assert bucket.names("/b.txt") == ["b.txt"]


def test_a_listing_goes_on_past_its_first_page(bucket):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(bucket.put, map(str, range(1005))))
    assert len(bucket.names()) == len(bucket.names(recursive=True)) == 1005


def test_a_multipart_upload_fires_once_and_its_etag_is_no_part_of_what_is_compared(minio, bucket):
    next_reading = bucket.watch()
    readings = [next_reading()]
    bucket.put("large", bytes(11 << 20), use_multipart=True, chunk_size=5 << 20)
    tag = obstore.head(minio.store, f"{bucket.prefix}/large")["e_tag"].strip('"')
    readings += [next_reading(), next_reading(), bucket.watch()()]
    assert tag.endswith("-3") and tag not in str(readings[-1])
    bucket.put("large", bytes(11 << 20)[1:] + b"x", use_multipart=True, chunk_size=5 << 20)
    readings.append(next_reading())
    for reading in readings:
        del reading.listing.changed_micros[:]
    assert firings(*readings) == [True, False, False, True]


def test_what_cannot_be_listed_is_an_error_that_stays_the_same(minio, bucket):
    wrong = bucket.watch(connection=minio.connection | {"password": "wrong-password"})
    assert "SignatureDoesNotMatch" in wrong().error and wrong() == wrong()
    assert "AccessDenied" in bucket.watch(connection={"url": minio.url})().error
    assert "NoSuchBucket" in bucket.watch(url="s3://absent/in")().error


def test_the_agents_own_keys_are_used_only_without_a_connection(minio, bucket, web, monkeypatch):
    own = {"ACCESS_KEY_ID": "ann", "SECRET_ACCESS_KEY": PASSWORD, "METADATA_ENDPOINT": web.url}
    for name, text in (own | {"ENDPOINT_URL": minio.url}).items():
        monkeypatch.setenv(f"AWS_{name}", text)
    bucket.put("a")
    assert len(files(read(bucket={"url": f"s3://drop/{bucket.prefix}", "settle": "0s"}))) == 1
    for name, text in {"SESSION_TOKEN": "the-agents-token", "ENDPOINT_URL_S3": minio.url}.items():
        monkeypatch.setenv(f"AWS_{name}", text)
    for connection in ({"url": web.url}, {"url": web.url, "user": "bo", "password": "of-the-connection"}):
        assert bucket.watch(connection=connection)().error
    assert len(web.requests) == 2
    assert not any(own in str(headers) for _, headers in web.requests for own in ("=ann/", "the-agents-token"))


def test_a_certificate_is_verified(bucket, secure_web, tmp_path):
    secure_web.routes["/drop"] = "<ListBucketResult/>"
    (tmp_path / "other").mkdir()
    other = str(write_certificate(tmp_path / "other", "127.0.0.1")[2])
    assert files(bucket.watch("/", {"url": secure_web.url, "ca_file": secure_web.ca})()) == {}
    assert "certificate" in bucket.watch("/", {"url": secure_web.url, "ca_file": other})().error


def test_a_new_object_starts_a_run_that_is_given_its_address(minio, bucket, module_cluster):
    bucket.put("old")
    source = {"url": f"s3://drop/{bucket.prefix}", "connection": "store", "settle": "0s"}
    task = {"run": 'cat "$ONCUE_FILES"', "triggers": [{"watch": {"bucket": source, "every": "0.2s"}}]}
    module_cluster.apply(json.dumps({"connections": {"store": minio.connection}, "tasks": {"load": task}}))
    bucket.put("new")
    [run] = wait_until(lambda: module_cluster.client.runs(task="load", status="completed"))
    assert module_cluster.client.output(run.id).decode() == f"s3://drop/{bucket.prefix}/new\n"
