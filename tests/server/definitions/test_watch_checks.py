"""Watches that could never fire are refused."""

import pytest

from tests.support.catalogs import Shelf, errors


def faults(watch):
    return list(errors(Shelf().plan(f"tasks: {{t: {{run: x, triggers: [{{watch: {watch}}}]}}}}")).values())


@pytest.mark.parametrize(
    ("watch", "advice"),
    [
        ("{folder: 's3://bucket/in'}", "not a s3:// address"),
        ("{file: 'sftp://host/ready'}", "use `sftp: {url: ...}`"),
        ("{file: '/in/*.csv'}", "`folder: {path: FOLDER, pattern: PATTERN}`"),
        ("{ftp: {url: 'ftp://host', path: '/out/*.xml'}}", "`ftp: {path: FOLDER, pattern: PATTERN}`"),
        ("{folder: {path: /in, pattern: 'sub/*.csv'}}", "needs `recursive: true`"),
        ("{folder: {path: /in, pattern: '/in/*.csv', recursive: true}}", "a path inside the folder"),
        ("{folder: {path: /in, pattern: 'sub/', recursive: true}}", "names no file"),
        ("{folder: {path: /in, pattern: '*.{csv,txt}'}}", "as a list"),
        ("{folder: {path: /in, pattern: '*.csv;*.txt'}}", "as a list"),
        ("{mailbox: {url: 'https://outlook.office365.com/EWS/Exchange.asmx'}}", "use Microsoft Graph"),
    ],
)
def test_a_watch_that_would_see_nothing_is_refused_with_the_way_to_write_it(watch, advice):
    [fault] = faults(watch)
    assert advice in fault


def test_patterns_that_can_match_are_taken():
    assert not faults("{folder: {path: /in, pattern: ['**/*.csv', 'a,b.txt', '.ready']}}")
