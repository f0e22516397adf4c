"""Certificates such as an operator would bring."""

from oncue.server.access.crypto.authority import Authority, new_authority


def write_certificate(folder, name="localhost"):
    """Writes server.crt, server.key and ca.pem from a new authority, and returns their paths."""
    authority = Authority(new_authority())
    key, chain = authority.issue([name])
    paths = folder / "server.crt", folder / "server.key", folder / "ca.pem"
    for path, data in zip(paths, (chain, key, authority.certificate), strict=True):
        path.write_bytes(data)
    return paths
