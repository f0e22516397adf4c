"""Receivers of notifications, through Apprise. Importing this takes most of a second, and its functions block.

Apprise's own messages may quote an address, so none is passed on: a failure is told in fixed words.
"""

import logging
import re
from typing import Any, NamedTuple

import apprise
from apprise.plugins import url_to_dict

# These act on the server's own machine: they start a program, or write to its desktop, devices or system log.
LOCAL_SERVICES = {"blink1", "dbus", "glib", "gnome", "macosx", "swiftdialog", "syslog", "windows"}
FILE_OPTIONS = ("keyfile", "subfile", "pgppub", "pgpprv")
FILE_TEMPLATES = {"discord", "guilded", "slack", "telegram", "workflows"}  # elsewhere a template is the service's own

CAUSES = {
    r"\berror=(30[12378])\b": "it answered with a redirect ({}); write the address that it leads to",
    r"\berror=(\d{3})\b": "it answered with the status {}",
    r"\(535, b['\"]": "the mail server refused the user or password",
    r"\(([45]\d\d), b['\"]": "the mail server answered with the code {}",
    r"(?i)connection refused|actively refused": "the connection was refused",
    r"(Hostname|IP address) mismatch": "its certificate is for another host name",
    r"CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    r"\bSSL\b|STARTTLS": "TLS could not be set up",
    r"NameResolutionError|not known|name resolution|getaddrinfo": "its host name was not found",
    r"(?i)timed out": "it did not answer in time",
    r"(?i)connection error": "the connection failed",
}
TYPES = {
    "failed": "failure",
    "unreachable": "warning",
    "late": "warning",
    "recovered": "success",
    "completed": "success",
    "output": "info",
    "approval": "warning",
}
CUT = "[...]"
# In seconds. After Apprise's own 4, a slow receiver would get the message again at every retry.
TIMEOUTS = {"cto": 10, "rto": 45}

# Sending stays in the calling thread, and nothing that a URL names is read, from a file or from the network.
ASSET = apprise.AppriseAsset(
    app_id="oncue",
    app_desc="oncue",
    async_mode=False,
    # After a 301 or 302 the POST would be repeated as a GET with no body, and count as delivered.
    http_redirects=False,
    service_timeout=0,
    allow_path=[],
    allow_url=[],
    allow_templates=False,
    pgp_autogen=False,
    pem_autogen=False,
)

_log = logging.getLogger("apprise")
_log.propagate = False
_log.addHandler(logging.NullHandler())
_log.setLevel(logging.DEBUG)  # the cause of a failure is told only at this level
logging.getLogger("urllib3").setLevel(logging.ERROR)  # it quotes the URL when it warns of a malformed answer


class Unusable(Exception):
    pass


class Delivery(NamedTuple):
    done: bool
    problem: str = ""


def fault(url: str) -> str:
    """What is wrong with an address, as a clause. Nothing is contacted."""
    try:
        _service(url)
    except Unusable as error:
        return str(error)
    return ""


def send(url: str, word: str, title: str, text: str, output: str, reached: set[str] | None = None) -> Delivery:
    """`reached` holds the targets of the address that already have this message. They are skipped, and added to."""
    try:
        service = _service(url)
    except Unusable as error:
        return Delivery(False, str(error))
    # A service would refuse a message that is too long, every time.
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    room = service.body_maxlen - len(title) - len(text) - 4 * len(CUT)
    if output and room > 0:
        text += "\n\n" + (output if len(output) <= room else CUT + output[-room:])
    title = title.replace("=?", "= ?")  # a mail reader would decode what follows, line breaks too
    _track_targets(service, set() if reached is None else reached)
    sender = apprise.Apprise(service, asset=ASSET)
    result = sender.notify(text, title, TYPES[word], body_format="text", log_level=logging.DEBUG)
    if result:
        return Delivery(True)
    said = [entry.message for entry in result.logs() if "Payload" not in entry.message]
    return Delivery(False, _cause("\n".join(said)))


def _track_targets(service: Any, reached: set[str]) -> None:
    """Apprise's services ask these two methods about each target, but its own answers last for only one call."""
    is_delivered, mark_delivered = service.is_delivered, service.mark_delivered

    def is_target(key: object) -> bool:
        return type(key) is not object  # a bare object stands for one piece of a split message

    def was_reached(key: object, per_message: bool = False) -> bool:
        return (is_target(key) and repr(key) in earlier) or bool(is_delivered(key, per_message))

    def mark(key: object, per_message: bool = False) -> None:
        if is_target(key):
            reached.add(repr(key))
        mark_delivered(key, per_message)

    earlier = frozenset(reached)
    service.is_delivered, service.mark_delivered = was_reached, mark


def _cause(said: str) -> str:
    for pattern, words in CAUSES.items():
        if found := re.search(pattern, said):
            return words.format(*found.groups())
    return "it did not accept the message"


def _service(url: str) -> Any:
    try:
        parts = url_to_dict(url.strip())  # type: ignore[no-untyped-call]
        if not parts:
            raise Unusable("it is not a URL that Apprise knows; a web hook is json://HOST/PATH, or jsons:// for HTTPS")
        kind = apprise.plugins.N_MGR[parts["schema"]]
        name = kind.__module__.split(".")[2]
        if name in LOCAL_SERVICES:
            raise Unusable(f"{parts['schema']}:// would act on the server's own machine, which is not allowed")
        for option in (*FILE_OPTIONS, *(["template"] if name in FILE_TEMPLATES else [])):
            if parts.get(option) or parts.get("qsd", {}).get(option):
                raise Unusable(f"its option `{option}` would read a file on the server, which is not allowed")
        if not kind.enabled:
            raise Unusable(f"{parts['schema']}:// needs a Python package that the server lacks")
        service = kind(**TIMEOUTS | parts | {"asset": ASSET, "redirect": False})
    except Unusable:
        raise
    except Exception:
        hint = "; mail needs a user or a whole address in `from=`" if url.lower().startswith("mailto") else ""
        raise Unusable(f"Apprise finds a part of it missing or malformed{hint}") from None
    if name == "email" and not service.targets:
        raise Unusable("it names no valid recipient")
    return service
