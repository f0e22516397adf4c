"""The calls to Kubernetes, within one namespace. Objects are plain dicts, as their JSON has them."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from lightkube import ApiError, AsyncClient, ConfigError, KubeConfig
from lightkube.config import client_adapter
from lightkube.generic_resource import create_namespaced_resource
from lightkube.types import CascadeType, PatchType

from oncue.agent.errors import AgentError

Object = dict[str, Any]

_TIMEOUT = httpx2.Timeout(20)
_KINDS: dict[str, Any] = {
    "Job": create_namespaced_resource("batch", "v1", "Job", "jobs"),
    **{kind: create_namespaced_resource("", "v1", kind, f"{kind.lower()}s") for kind in ("Event", "Pod", "Secret")},
}


class ClusterError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        """`status` is 0 if there was no answer, and then the call may or may not have had its effect."""
        super().__init__(message)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether the same call would fail again."""
        return self.status in (400, 403, 404, 413, 422)


class Cluster:
    """It finds the API server as kubectl does: by the pod's service account, else by the kubeconfig file."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        try:
            self._connect()
        except (ConfigError, OSError) as error:
            raise AgentError(f"--containers kubernetes: cannot find a cluster: {error}") from None

    async def create(self, manifest: Object) -> Object:
        """It may be repeated: an object that exists already is returned."""
        kind, name = manifest["kind"], manifest["metadata"]["name"]
        try:
            with self._errors():
                return dict(await self._client.create(_KINDS[kind](manifest)))
        except ClusterError as error:
            if error.status == 409 and (found := await self.get(kind, name)):
                return found
            raise

    async def get(self, kind: str, name: str) -> Object | None:
        with self._errors(ignored=404):
            return dict(await self._client.get(_KINDS[kind], name, namespace=self.namespace))
        return None

    async def find(self, kind: str, *, labels: Any = None, fields: Any = None) -> list[Object]:
        with self._errors():
            found = self._client.list(_KINDS[kind], namespace=self.namespace, labels=labels, fields=fields)
            return [dict(each) async for each in found]

    async def patch(self, kind: str, name: str, patch: Object) -> None:
        with self._errors(ignored=404):
            await self._client.patch(
                _KINDS[kind], name, patch, namespace=self.namespace, patch_type=PatchType.STRATEGIC
            )

    async def delete(self, kind: str, name: str) -> None:
        """What it owns goes too: a Job's pods and secret."""
        with self._errors(ignored=404):
            await self._client.delete(_KINDS[kind], name, namespace=self.namespace, cascade=CascadeType.BACKGROUND)

    async def log(self, pod: str, options: dict[str, str]) -> AsyncIterator[bytes]:
        """Not the library's own call, which decodes the bytes and changes their line ends."""
        path = f"api/v1/namespaces/{self.namespace}/pods/{pod}/log"
        timeout = httpx2.Timeout(_TIMEOUT.connect, read=None) if "follow" in options else _TIMEOUT
        with self._errors():
            async with self._http.stream("GET", path, params=options, timeout=timeout) as response:
                if response.is_error:
                    await response.aread()
                    raise ApiError(request=response.request, response=response)
                async for data in response.aiter_bytes():
                    yield data

    def _connect(self) -> None:
        config = KubeConfig.from_env().get()
        if config is None:
            raise ConfigError("the kubeconfig has no current context")
        self._client = AsyncClient(config, self.namespace, timeout=_TIMEOUT)
        # Each running pod holds a connection for its log.
        options = client_adapter.ConnectionParams(timeout=_TIMEOUT).httpx_params(config)
        self._http = httpx2.AsyncClient(**options, limits=httpx2.Limits(max_connections=None))

    @contextmanager
    def _errors(self, ignored: int = 0) -> Iterator[None]:
        try:
            yield
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            if status != ignored:
                raise ClusterError(str(error), status) from error
        except ConfigError as error:  # A kubeconfig's program for credentials is run only when a call needs it.
            raise ClusterError(f"cannot sign in: {error}", 401) from error
        except httpx2.HTTPError as error:
            raise ClusterError(f"the API server does not answer: {str(error) or type(error).__name__}") from error
