"""The servers' own certificate authority."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# Nothing expires under a running server, or is too new for a client with a wrong clock.
# The end is RFC 5280's way to say "never". A server's key lasts only as long as its process.
VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)
VALID_TO = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
MAX_PREDECESSORS = 20  # each adds two certificates to every handshake


class Authority:
    def __init__(self, pem: bytes) -> None:
        """Takes a private key and its certificate, followed by the links to its predecessors and their certificates."""
        key = serialization.load_pem_private_key(pem, None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self.pem, self._key = pem, key
        self._certificate, *older = x509.load_pem_x509_certificates(pem)
        self._links, self._predecessors = older[: len(older) // 2], older[len(older) // 2 :]
        self.certificate = _pem(self._certificate)
        self.fingerprint = self._certificate.fingerprint(hashes.SHA256()).hex()

    def issue(self, names: Iterable[str]) -> tuple[bytes, bytes]:
        """Returns a new server key and its chain, which holds every authority that a token may pin."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            _draft(_subject("oncue server"), self._certificate.subject, key)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectAlternativeName(map(_alternative_name, names)), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        return _key_pem(key), _pem(certificate, *self._links, self._certificate, *self._predecessors)

    def successor(self) -> "Authority":
        """A new authority, which this one vouches for with a link certificate, so that its clients need no change.

        It keeps the name. An authority of 0.1.0 may sign no other, but RFC 5280 exempts a link between two of one name.
        """
        key, name = ec.generate_private_key(ec.SECP256R1()), self._certificate.subject
        links = [_certify(name, key, self._key), *self._links][:MAX_PREDECESSORS]
        predecessors = [self._certificate, *self._predecessors][:MAX_PREDECESSORS]
        return Authority(_key_pem(key) + _pem(_certify(name, key, key), *links, *predecessors))


def new_authority() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    # The name differs between stores, so that one trust file can hold several.
    name = _subject(f"oncue authority {x509.random_serial_number() % 16**8:08x}")
    return _key_pem(key) + _pem(_certify(name, key, key))


def _certify(name: x509.Name, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        _draft(name, name, key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(signs_certificates, critical=True)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, hashes.SHA256())
    )


def _pem(*certificates: x509.Certificate) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def _draft(subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(VALID_FROM)
        .not_valid_after(VALID_TO)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name.encode("idna").decode())


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
