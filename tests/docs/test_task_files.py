"""Every task file that the manual shows or the examples hold is valid."""

import re
from datetime import UTC, datetime

import jsonschema
import pytest
import yaml

from oncue import taskfile
from oncue.server import definitions
from tests.support.manual import PAGES, ROOT, blocks

FILES = {f"{page.name}:{line}": text for page in PAGES for line, text in blocks(page, "yaml")}
FILES |= {path.parent.name: path.read_text("utf-8") for path in sorted(ROOT.glob("examples/*/tasks.yaml"))}
# Fixed, so that the dates in the examples never come to lie in the past.
NOW = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000


class EditorLoader(yaml.SafeLoader):
    """YAML 1.2, as editors read it: `on`, `8:00` and dates are text."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


for tag, pattern in {
    "null": "~|null|",
    "bool": "true|false",
    "int": r"-?\d+",
    "float": r"-?\d+\.\d+",
    "merge": "<<",
}.items():
    EditorLoader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft7Validator(taskfile.json_schema())


def test_the_search_finds_the_files():
    assert len(FILES) > 40 and "warehouse" in FILES


@pytest.mark.parametrize("name", FILES)
def test_the_validator_finds_nothing_wrong(name):
    source = taskfile.parse(FILES[name].encode(), name, folder=str(ROOT / "examples/repository"))
    plan = definitions.check(source.definitions, timezone="UTC", now=NOW)
    # A file that asks for `initial: fire` is always told what that does.
    assert [source.locate(p) for p in plan.problems if not (p.warning and "`initial: fire`" in p.message)] == []


@pytest.mark.parametrize("name", FILES)
def test_the_json_schema_accepts_it(name, schema):
    schema.validate(yaml.load(FILES[name], EditorLoader))


def test_the_json_schema_does_not_accept_everything(schema):
    assert not schema.is_valid({"tasks": {"a": {"run": "date", "retrys": 1}}})
