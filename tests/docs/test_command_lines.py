"""The manual names only commands and options that exist, and leaves none out."""

import re
from itertools import takewhile

import click
import pytest

from oncue.cli.root import root
from tests.support.manual import PAGES, blocks, inlines


def commands(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


COMMANDS = dict(commands(root))
OPTIONS = {path: {flag for param in command.params for flag in param.opts} for path, command in COMMANDS.items()}
INTERNAL = {"--for-up"}
COMMAND_LINE = re.compile(r"(?:^|(?<=[\s(]))(?<!--namespace )oncue ([a-z][^#|>&;)\n]*)")  # kubectl's is no command
OPTIONS["service", "install"] |= OPTIONS[("agent",)]  # It passes these on.


def command_lines(page):
    """The words of each, without `oncue`, up to a comment, a pipe or `--`. Quoted text is left out."""
    texts = [token.content for token in inlines(page, "code_inline")]
    texts += [text.replace("\\\n", " ") for _, text in blocks(page, "sh")]
    texts += [line for _, text in blocks(page, "console") for line in re.findall(r"(?m)^\$ .*", text)]
    found = [line for text in texts for line in COMMAND_LINE.findall(text)]
    return [list(takewhile(lambda word: word != "--", re.sub("'.*?'", "", line).split())) for line in found]


def is_understood(words):
    path = tuple(words[:2] if isinstance(COMMANDS.get((words[0],)), click.Group) else words[:1])
    return path in OPTIONS and set(re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words))) <= OPTIONS[path] | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_line_has_a_real_command_and_real_options(page):
    assert [" ".join(words) for words in command_lines(page) if not is_understood(words)] == []


def test_the_search_finds_the_lines_and_the_check_can_fail():
    assert sum(len(command_lines(page)) for page in PAGES) > 200
    assert not is_understood(["run", "backup", "--wiat"]) and not is_understood(["token", "make"])


def test_every_option_is_on_some_page():
    shown = {flag for page in PAGES for flag in re.findall(r"--[a-z-]+", page.read_text("utf-8"))}
    assert {flag for flags in OPTIONS.values() for flag in flags if flag.startswith("--")} - shown == INTERNAL
