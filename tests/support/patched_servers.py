"""Servers that run some code of the test before they start."""

# Tests stay on loopback, where a server would use no TLS.
WITH_TLS = """
from oncue.server.access.crypto import tls
tls.on_loopback = lambda address: address.endswith(":%s")  # only the console's port
"""


def patched(cluster, code):
    """The environment of a server that runs this code first."""
    folder = cluster.folder / f"patch-{len(list(cluster.folder.glob('patch-*')))}"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder)}


def add_tls_server(cluster, *arguments):
    server = cluster.add_server(*arguments, start=False)
    server.env = patched(cluster, WITH_TLS % server.http_port)
    return server.start()
