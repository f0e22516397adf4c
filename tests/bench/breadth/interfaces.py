"""The ways to reach a server. Each method prepares one call, and returns the function that makes it."""

import asyncio
import inspect
import re
from functools import partial

from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from oncue.client import AsyncClient
from tests.bench import rig
from tests.support.raw_calls import METHODS, open_channel

NAMES = ["client", "async", "grpc", "json", "cli", "http", "console"]


class Interfaces:
    def __init__(self, cluster):
        self._cluster, self._runner = cluster, asyncio.Runner()
        self._async = AsyncClient(cluster.address, token=cluster.token)
        self._channel, self._browser = open_channel(cluster.server), rig.browser(cluster)
        self._authorization = {"authorization": f"Bearer {cluster.token}"}
        self._csrf = re.search(r'name="csrf" value="([^"]+)"', self._browser.get("/purge").text)[1]

    def close(self):
        self._runner.run(self._async.close())
        for part in (self._runner, self._channel, self._browser):
            part.close()

    def clients(self, method, *arguments, **options):
        def blocking():
            answer = getattr(self._cluster.client, method)(*arguments, **options)
            return list(answer) if inspect.isgenerator(answer) else answer

        async def awaiting():
            answer = getattr(self._async, method)(*arguments, **options)
            return [item async for item in answer] if inspect.isasyncgen(answer) else await answer

        return {"client": blocking, "async": lambda: self._runner.get_loop().run_until_complete(awaiting())}

    def grpc(self, name, /, **fields):
        """Also as JSON over HTTP."""
        method = METHODS[name]
        kind = GetMessageClass(method.input_type)
        shape = "_".join("stream" if one else "unary" for one in (method.client_streaming, method.server_streaming))
        path = f"/{method.containing_service.full_name}/{name}"
        call = getattr(self._channel, shape)(
            path, kind.SerializeToString, GetMessageClass(method.output_type).FromString
        )
        request, metadata = ParseDict(fields, kind()), list(self._authorization.items())

        def make():
            answer = call(iter([request]) if method.client_streaming else request, metadata=metadata)
            return list(answer) if method.server_streaming else answer

        if shape != "unary_unary":
            return {"grpc": make}
        return {"grpc": make, "json": partial(self._browser.post, path, json=fields, headers=self._authorization)}

    def cli(self, *arguments, input=None):
        return {"cli": partial(self._cluster.cli, *arguments, input=input, check=True)}

    def http(self, path, body=None):
        verb = "GET" if body is None else "POST"
        return {"http": partial(self._browser.request, verb, path, content=body, headers=self._authorization)}

    def page(self, path):
        return {"console": partial(self._browser.get, path)}

    def form(self, path, **fields):
        def post():
            answer = self._browser.post(path, data={"csrf": self._csrf, **fields})
            if not answer.is_redirect:
                raise RuntimeError(f"the form {path} was not accepted")

        return {"console": post}
