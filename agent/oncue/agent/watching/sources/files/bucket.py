"""The objects under a prefix of a bucket, on S3 or a service like it."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from oncue.agent.connections.errors import SourceError, extra
from oncue.agent.connections.security import login
from oncue.agent.watching.sources.files.listing import Entry, Files, is_entered, one_line
from oncue.agent.watching.sources.poll import Poll
from oncue.taskfile.patterns import Patterns
from oncue.v1.reading_pb2 import Listing, Reading
from oncue.v1.source_pb2 import BucketSource

with extra("s3", "A bucket"):
    import obstore
    from obstore.exceptions import BaseError, PermissionDeniedError
    from obstore.store import S3Store

_AWS_REGION = re.compile(r"s3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com")
_ANSWER = re.compile(r"<Code>(.*?)</Code>\s*<Message>(.*?)</Message>", re.DOTALL)


class _Bucket:
    """What a watch keeps between readings."""

    def __init__(self) -> None:
        self.store: S3Store | None = None  # It holds the agent's own credentials, which are slow to fetch.
        self.markers: dict[Entry, bool] = {}


def read(source: BucketSource, poll: Poll) -> Reading:
    name, _, prefix = source.url.partition("://")[2].partition("/")
    bucket = poll.kept(_Bucket)
    try:
        store = bucket.store = bucket.store or _open(name, source.region, poll)
        objects = asyncio.run(asyncio.wait_for(_list(store, prefix, source, bucket), poll.deadline.left()))
    except (BaseError, FileNotFoundError) as error:
        bucket.store = None
        raise SourceError(f"cannot list {source.url}: {_describe(error)}") from error
    files = [file._replace(path=f"s3://{name}/{file.path}") for file in objects]
    return poll.kept(Files).reading(files, Listing(root=one_line(source.url)))


def _describe(error: Exception) -> str:
    """Without the request's id and duration, which would make each reading a new error."""
    text, _, details = str(error).partition("\n\nDebug source")
    if answer := _ANSWER.search(text):
        return ": ".join(answer.groups())
    if "InvalidCertificate" in details:
        return "the server's certificate is not trusted; give its authority as the connection's ca_file"
    causes = re.findall(r'message: "([^"]*)"', details)
    return re.sub(r" in [\d.]+\w+", "", text) + "".join(f": {cause}" for cause in causes[-1:])


def _open(name: str, region: str, poll: Poll) -> S3Store:
    connection = poll.connection
    config: Any = {"region": region} if region else {}
    client: Any = {"timeout": timedelta(seconds=poll.deadline.seconds), "user_agent": "oncue"}
    options: dict[str, Any] = {"retry_config": {"max_retries": 1}}
    if not connection.name:
        client["allow_http"] = True  # Only an endpoint in the agent's own variables can be one without TLS.
    else:
        # The agent's own keys are never sent to an address that a task file names.
        address = urlsplit(connection.url)
        host = address.netloc.rpartition("@")[2]
        endpoint = f"{address.scheme}://{host}{address.path.rstrip('/')}"
        # The library would take each of these from the agent's variables, if it were left out.
        config |= {"endpoint": endpoint, "aws_endpoint_url_s3": endpoint, "virtual_hosted_style_request": False}
        if found := _AWS_REGION.fullmatch(host):
            config.setdefault("region", found[1])
        client["allow_http"] = address.scheme == "http"
        if connection.ca_file:
            client["root_certificate"] = Path(connection.ca_file).read_bytes()
        key_id, secret = login(connection)
        keys = {"access_key_id": key_id, "secret_access_key": secret.strip(), "token": None, "expires_at": None}
        options["credential_provider"] = lambda: keys
        config["skip_signature"] = not key_id
    return S3Store(name, config=config, client_options=client, **options)


async def _list(store: S3Store, prefix: str, source: BucketSource, bucket: _Bucket) -> list[Entry]:
    """With their keys as paths. The library fetches page after page."""
    folder = prefix.strip("/")
    if source.recursive:
        found = await obstore.list(store, folder or None).collect_async()
    else:
        found = list((await obstore.list_with_delimiter_async(store, folder or None))["objects"])
    if not found and folder and not prefix.endswith("/"):  # It may name one object.
        with suppress(FileNotFoundError, PermissionDeniedError):
            return [_entry(await obstore.head_async(store, folder))]
    files = list(_chosen(map(_entry, found), f"{folder}/".lstrip("/"), Patterns(source.pattern)))
    if not source.recursive:
        return files
    # Consoles make a folder as an empty object whose key ends in a slash, and the library drops that slash.
    empty = [file for file in files if not file.size]
    bucket.markers = {file: bucket.markers[file] for file in empty if file in bucket.markers}
    for file in empty:
        if file not in bucket.markers:
            inside = await obstore.list_with_delimiter_async(store, file.path)
            bucket.markers[file] = any(other["path"] == file.path for other in inside["objects"])
    return [file for file in files if not bucket.markers.get(file)]


def _chosen(files: Iterable[Entry], start: str, patterns: Patterns) -> Iterable[Entry]:
    for file in files:
        *folders, name = file.path.removeprefix(start).split("/")
        is_wanted = all(map(is_entered, folders)) and patterns.match("".join(f"{each}/" for each in folders), name)
        if file.path.startswith(start) and is_wanted:
            yield file


def _entry(facts: Any) -> Entry:
    """An ETag with a dash comes of a multipart upload. It depends on how that was cut, so it is no hash of content."""
    tag = (facts["e_tag"] or "").strip('"')
    modified_ns = int(facts["last_modified"].timestamp() * 1000) * 10**6
    return Entry(facts["path"], facts["size"], modified_ns, content="" if "-" in tag else tag)
