"""The log of a server or an agent, on standard error: lines of text or of JSON."""

import json
import logging
import re
from datetime import UTC, datetime

from oncue.client.errors import InvalidError

LEVELS = ("debug", "info", "warning", "error")

# No code logs these on purpose, but a library's error may quote one: a URL's password, and a token's secret.
CREDENTIALS = re.compile(r"(://[^\s:/@]*:)\S*(?=@)|(\bpassword=)[^\s&]+|(\boncue_[0-9A-Za-z]+_)[0-9A-Za-z]{24,}")


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indenting keeps a line break in someone's text from passing for a record.
        message = "\n    ".join(_message(self, record).splitlines())
        return f"{_time(record)} {record.levelname:<7} {message}"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = record.levelname.lower()
        return json.dumps(
            {"time": _time(record), "level": level, "logger": record.name, "message": _message(self, record)}
        )


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _message(formatter: logging.Formatter, record: logging.LogRecord) -> str:
    return CREDENTIALS.sub(r"\1\2\3***", logging.Formatter.format(formatter, record))


def configure(form: str, level: str) -> None:
    if level.lower() not in LEVELS:
        raise InvalidError(f'"{level}" is not a log level; choose from {", ".join(LEVELS)}')
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if form == "json" else TextFormatter())
    handler.setLevel(level.upper())
    # Libraries stay at warnings whatever the level: below that they print addresses and query parameters.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("oncue").setLevel(level.upper())
    logging.captureWarnings(True)
