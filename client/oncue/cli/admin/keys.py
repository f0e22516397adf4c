"""Commands about the key file and the server's own certificate authority."""

import click

from oncue.cli.command import connect, group, json_option
from oncue.cli.output import print_json, report


@group("key", "oncue key rotate")
def key() -> None:
    """Rotate the key that encrypts secrets."""


@key.command("rotate", examples=["oncue key rotate"])
@json_option
def rotate_key(as_json: bool) -> None:
    """Encrypt every secret with a new key, while serving. It is added to the top of the key file."""
    path = connect().rotate_key()
    report({"key_file": path}, f"Rotated the key. Keep a new copy of {path}: backups need it from now on.", as_json)


@group("ca", "oncue ca export > ca.pem", "oncue ca rotate")
def ca() -> None:
    """Export or rotate the server's own certificate authority."""


@ca.command("export", examples=["oncue ca export > ca.pem"])
@json_option
def export_ca(as_json: bool) -> None:
    """Print its certificate as PEM, for callers that have no token to pin it with."""
    certificate = connect().server().ca_certificate
    if not certificate:
        raise click.ClickException("this server uses no CA of its own: it has your certificate, or no TLS")
    if as_json:
        print_json({"certificate": certificate})
    else:
        click.echo(certificate.strip())


@ca.command("rotate", examples=["oncue ca rotate"])
@json_option
def rotate_ca(as_json: bool) -> None:
    """Replace it, while serving. Agents follow by themselves, and every token goes on working."""
    fingerprint = connect().rotate_ca()
    report({"fingerprint": fingerprint}, f"Rotated the CA. Its fingerprint is now {fingerprint}.", as_json)
