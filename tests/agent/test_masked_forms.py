"""The shapes in which programs print a secret by accident."""

import json
import textwrap
from urllib.parse import quote, urlencode

import pytest

from oncue.agent.attempts.masking import Secrets
from oncue.agent.process.output import Masker

PASSWORD = "pä$s/w'rd \"9@x"
KEY = "{\n  MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n  BKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n}\n"


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (f"postgresql://me:{quote(PASSWORD, safe='')}@db", "postgresql://me:***@db"),
        (urlencode({"key": PASSWORD}), "key=***"),
        (repr(PASSWORD.encode()), "b'***'"),
        (json.dumps(PASSWORD, ensure_ascii=False), '"***"'),
        ("+ login 'pä$s/w'\\''rd \"9@x'", "+ login '***'"),  # bash -x
        (KEY, "***\n"),
        (" ".join(KEY.split()), "{ *** *** }"),
        (textwrap.indent(KEY, "> "), "> {\n>   ***\n>   ***\n> }\n"),
    ],
)
def test_a_secret_is_masked_in_its_usual_disguises(printed, shown):
    secrets = Secrets([PASSWORD, KEY])
    assert secrets.mask(printed) == shown
    masker = Masker(secrets.needles)
    by_byte = b"".join(masker.feed(bytes([byte])) for byte in printed.encode()) + masker.feed(b"", last=True)
    assert by_byte.decode() == shown
