"""Reads a crontab line by line, making a task of each job."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from urllib.parse import quote as quote_url

from oncue.taskfile.crontab import commands, times
from oncue.taskfile.crontab.dialects import DIALECTS, UNKNOWN, Dialect
from oncue.taskfile.errors import MAX_FAULTS, Fault, TaskFileError
from oncue.taskfile.reader import from_data
from oncue.taskfile.tree import MAX_BYTES, TOO_LARGE
from oncue.taskfile.values.cron import FIELDS
from oncue.taskfile.values.words import quote
from oncue.taskfile.writer import dump
from oncue.v1.definitions_pb2 import Definitions

# These instruct cron itself, and LOGNAME cannot be set.
_NOT_ENV = {"MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING", "CRON_TZ", "RANDOM_DELAY", "LOGNAME"}
_NICKNAMES = {"@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly", "@reboot"}
_SETTING = re.compile(r"""("[^"=]+"|'[^'=]+'|[^\s=]+)\s*=\s*(.*)""")


@dataclass(frozen=True)
class Conversion:
    definitions: Definitions
    # What could not be carried over, or needs a step of the user's, as "FILE:LINE: message".
    notes: list[str]

    @property
    def text(self) -> str:
        """The task file."""
        return dump(self.definitions)


def convert(
    data: bytes,
    name: str,
    *,
    system: bool = False,
    queue: str | None = None,
    mail: str | None = None,
    cron: str | None = None,
    timezone: str | None = None,
) -> Conversion:
    """Raises TaskFileError for lines that cron would refuse.

    In a `system` crontab each job names its user. `mail` is the Apprise URL through which MAILTO is to be served.
    `cron` names the daemon that ran the crontab, as in DIALECTS, and `timezone` the zone of its machine.
    """
    if len(data) > MAX_BYTES:
        raise TaskFileError([Fault(f"the file is {TOO_LARGE}")], name)
    table = _Table(name, system, queue, mail, DIALECTS[cron] if cron else UNKNOWN)
    faults = []
    for table.number, line in enumerate(re.split(r"\r*\n|\r", data.decode("utf-8-sig", "replace")), 1):
        try:
            table.read(line.strip())
        except ValueError as error:
            faults.append(Fault(str(error), line=table.number))
            if len(faults) > MAX_FAULTS:
                break
    if faults:
        raise TaskFileError(faults, name)
    if not table.tasks:
        table.notes["there is no job to import", 0] = 0
    notes = [Fault(note, line=line).show(name) for (note, _), line in table.notes.items()]
    return Conversion(table.definitions(timezone), notes)


class _Table:
    def __init__(self, name: str, system: bool, queue: str | None, mail: str | None, dialect: Dialect) -> None:
        self.system, self.queue, self.mail, self.dialect = system, queue, mail, dialect
        self.prefix = f"{queue or ''}-{PurePath(name).stem}"
        self.number = 0
        # A setting holds for the jobs below it.
        self.settings = {"SHELL": commands.SH} | ({"PATH": dialect.path} if dialect.path else {})
        self.comment: list[str] = []
        self.tasks: dict[str, dict[str, Any]] = {}
        self.name_counts: Counter[str] = Counter()
        # Each note, with the first line that called for it.
        self.notes: dict[tuple[str, int], int] = {}

    def read(self, line: str) -> None:
        if line.startswith("#"):
            self.comment.append(line.lstrip("#").strip())
            return
        comment, self.comment = self.comment, []
        if "\ufffd" in line or "\0" in line:
            raise ValueError("this line is not UTF-8 text; save the file as UTF-8")
        if setting := _SETTING.fullmatch(line):
            self.settings[_unquoted(setting[1])] = _unquoted(setting[2])
        elif line:
            self.job(line, comment)

    def job(self, line: str, comment: list[str]) -> None:
        # In cronie a leading dash only keeps the job out of the system log.
        when, user, command = _split(line.removeprefix("-"), self.system)
        if when == "@reboot" or "~" in when:
            reason = (
                "oncue has no trigger for a machine's start" if when == "@reboot" else "for random times, use spread"
            )
            self.note(f"left out ({reason}): {line}")
            return
        flags, command = commands.split_flags(command)
        carried = times.carry_over(when, self.dialect)
        for note in carried.notes:
            self.note(note, each_line=True)
        self.note_pitfalls(user, command)
        shell = self.settings["SHELL"] or commands.SH
        self.tasks[self.task_name(command)] = {
            "run": commands.run_key(command, shell, cuts_at_percent=self.dialect.cuts_at_percent),
            "description": _description(comment),
            "queue": self.queue,
            "user": user,
            "env": {key: value for key, value in self.settings.items() if key not in _NOT_ENV},
            "cwd": self.settings.get("HOME") or "~",
            "overlap": "allow" if self.dialect.overlaps and "s" not in flags else "skip",
            "enabled": False if carried.never else None,
            "triggers": {"schedule": self.schedule(carried.cron)},
            "notify": self.notify("failed" if "n" in flags else "output"),
        }

    def note_pitfalls(self, user: str | None, command: str) -> None:
        if user:
            self.note(f"start the agent as root with --allow-user {user}")
        elif first := commands.leading_user(command):
            self.note(f"{first!r} is taken as the command; if it is the job's user, import the file with --system")
        end = commands.end_of_command(command)
        if not self.dialect.cuts_at_percent or end == len(command):
            return
        if re.search(r"\bdate\b[^%|;&)]*\+['\"]?%", command):
            effect = "so this never worked"
        else:
            effect = f"so {quote(command[end + 1 :])} is its input"
        other = ", or with --cron busybox if that cron ran it" if self.dialect is UNKNOWN else ""
        remedy = f"to keep the %, write \\% and import again{other}"
        self.note(f"cron cuts a command at a bare %, {effect}; {remedy}: {command}", each_line=True)

    def schedule(self, cron: str) -> dict[str, str]:
        schedule = {"cron": cron}
        if zone := self.settings.get("CRON_TZ"):
            if self.dialect.reads_cron_tz:
                schedule["timezone"] = zone
            else:
                self.note("CRON_TZ is left out, because this cron ignores it")
            if self.dialect is UNKNOWN:
                self.note(
                    "CRON_TZ is followed, as cronie does; Debian's cron ignores it, so for that give --cron debian"
                )
        if re.fullmatch("[1-9][0-9]{0,3}", delay := self.settings.get("RANDOM_DELAY", "")):
            schedule["spread"] = f"{delay}m"
        return schedule

    def notify(self, on: str) -> dict[str, str] | None:
        to = self.settings.get("MAILTO", "").replace(" ", "")
        if not to:
            return None
        if not self.mail or not all("@" in address for address in to.split(",")):
            need = "write a whole address" if self.mail else "name a mail server with --mail URL"
            self.note(f"output is kept with each run but not mailed to {to}; {need}, or add 'notify' on {on!r}")
            return None
        url = f"{self.mail}{'&' if '?' in self.mail else '?'}to={quote_url(to, safe='@,')}"
        if sender := self.settings.get("MAILFROM"):
            url += f"&from={quote_url(sender, safe='@')}"
        return {"on": on, "to": url}

    def task_name(self, command: str) -> str:
        """Named for the program and not the line, so that it survives edits elsewhere in the crontab."""
        words = re.findall("[a-z0-9]+", f"{self.prefix}-{commands.program(command)}".lower())
        name = stem = "-".join(dict.fromkeys(words))[:56].rstrip("-") or "cron"
        while name in self.tasks:
            self.name_counts[stem] += 1
            name = f"{stem}-{self.name_counts[stem] + 1}"
        return name

    def note(self, message: str, *, each_line: bool = False) -> None:
        self.notes.setdefault((message, self.number if each_line else 0), self.number)

    def definitions(self, timezone: str | None) -> Definitions:
        tasks = list(self.tasks.values())
        defaults = {}
        for key in ("queue", "user", "env", "cwd", "overlap") if len(tasks) > 1 else ():
            if all(task[key] == tasks[0][key] for task in tasks):
                defaults[key] = tasks[0][key]
                for task in tasks:
                    del task[key]
        queues = {self.queue: {"concurrency": "unlimited"}} if self.queue and self.queue != "default" else None
        file = {"timezone": timezone, "defaults": defaults or None, "queues": queues, "tasks": self.tasks}
        return from_data(Definitions, file)


def _split(line: str, system: bool) -> tuple[str, str | None, str]:
    """A job's times, user and command."""
    count = 1 if line.startswith("@") else len(FIELDS)
    *words, command = line.split(None, count + system) or [""]
    if len(words) < count + system:
        parts = "five time fields, a user and a command" if system else "five time fields and a command"
        raise ValueError(f"expected NAME=VALUE, or {parts}")
    if count == 1:
        words[0] = words[0].lower()
        if words[0] not in _NICKNAMES:
            raise ValueError(f"{quote(words[0])} is not one of {', '.join(sorted(_NICKNAMES))}")
    else:
        for word, field in zip(words, FIELDS, strict=False):
            times.check_field(word, field)
    if re.fullmatch(r"[*?\d][*\d,/-]*", (words[count:] or command.split())[0]):
        raise ValueError("there are more than five time fields; cron has no field for seconds or years")
    if system and (not commands.USER.fullmatch(words[-1]) or commands.starts_a_command(words[-1])):
        raise ValueError(f"{quote(words[-1])} is not a user's name; import a user's own crontab without --system")
    return " ".join(words[:count]), words[-1] if system else None, command


def _description(comment: list[str]) -> str:
    """The comment just above a job, unless it is a long preamble, a legend of the fields or a job turned off."""
    if len(comment) > 3 or any(re.match(r"[*@]|\d\S*\s+[*\d]|m\s+h\s|\w+=", line) for line in comment):
        return ""
    return " ".join(filter(str.isprintable, " ".join(comment).split()))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
