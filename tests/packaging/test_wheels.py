"""Wheels are built from their sdists, as an installer would build them, with no network."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
AGENT_PARTS = {"agent", "app", "cli", "client", "taskfile", "v1"}


def build(project, target, folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder], cwd=project, check=True)
    (made,) = folder.iterdir()
    return made


def unpacked_wheel(project, folder):
    shutil.unpack_archive(build(project, "sdist", folder / "sdist"), folder / "source")
    (source,) = (folder / "source").iterdir()
    with ZipFile(build(source, "wheel", folder / "wheel")) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def package_files(folder, part="oncue"):
    files = (path for path in (folder / part).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in files}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return unpacked_wheel(ROOT, tmp_path_factory.mktemp("oncue"))


@pytest.mark.parametrize(
    ("top", "part"),
    [
        ("server", "oncue/server/api/console/static"),
        ("server", "oncue/server/api/console/templates"),
        ("server", "oncue/server/store/migrations"),
        ("protos", "oncue/v1"),
    ],
)
def test_the_wheel_holds_the_files_that_no_import_would_miss(site, top, part):
    assert package_files(site, part) == package_files(ROOT / top, part) != set()


def test_the_wheel_holds_the_parts_and_the_command_and_nothing_else(site):
    (info,) = site.glob("*.dist-info")
    assert {path.name for path in site.iterdir()} == {"oncue", info.name}
    assert {path.name for path in (site / "oncue").iterdir()} == {*AGENT_PARTS, "server"}
    assert "oncue = oncue.cli:main" in (info / "entry_points.txt").read_text()


def test_the_clients_wheel_holds_only_the_client_the_app_and_the_api(tmp_path):
    site = unpacked_wheel(ROOT / "client", tmp_path)
    own = package_files(ROOT / "client", "oncue/client") | package_files(ROOT / "client", "oncue/app")
    assert package_files(site) == own | package_files(ROOT / "protos")
    link_dependencies(requirements_of(ROOT / "client"), site)
    program = "import oncue.client; print('imported'); import oncue.app"
    done = subprocess.run([sys.executable, "-S", "-c", program], cwd=site, capture_output=True, text=True)
    assert done.stdout == "imported\n" and "pip install 'oncue-client[app]'" in done.stderr


def requirements_of(project):
    return tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]


def link_dependencies(requirements, site):
    """Puts these installed libraries, and those that they need, beside the unpacked wheel."""
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            found = metadata.distribution(requirement.name)
            for top in {path.parts[0] for path in found.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(found.locate_file(top))
            link_dependencies(found.requires or [], site)


def test_the_agents_wheel_works_with_only_its_own_dependencies(tmp_path, empty_cluster):
    site = unpacked_wheel(ROOT / "agent", tmp_path)
    assert {path.name for path in (site / "oncue").iterdir()} == AGENT_PARTS
    assert not list(site.rglob("__pycache__"))
    assert set(requirements_of(ROOT / "agent")) < set(requirements_of(ROOT))
    link_dependencies(requirements_of(ROOT / "agent"), site)
    assert not {"alembic", "apprise", "sqlalchemy", "uvicorn", "cronsim"} & {path.name for path in site.iterdir()}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "site.pth").write_text(str(site))
    cluster, command = empty_cluster, [tmp_path / "venv/bin/python", "-m", "oncue.cli"]
    cluster.add_server()
    env = {"ONCUE_SERVER": cluster.address, "ONCUE_TOKEN": cluster.token, "ONCUE_DATA_DIR": cluster.folder / "alone"}

    def oncue(*arguments):
        done = subprocess.run([*command, *arguments], env=env, cwd=cluster.work, capture_output=True, text=True)
        return done.stdout + done.stderr

    (cluster.work / "jobs.py").write_text("def hello():\n    print('hello')\n")
    (cluster.work / "tasks.yaml").write_text(
        "connections: {db: {url: 'sqlite:///a.db'}}\n"
        "tasks:\n"
        "  hello: {call: 'jobs:hello', triggers: [schedule: {at: '02:30'}]}\n"
        "  rows: {run: date, triggers: [watch: {sql: {connection: db, query: select 1}}]}\n"
    )
    assert "service" in oncue("--help") and "0." in oncue("--version")
    assert "install `oncue` in place of `oncue-agent`" in oncue("check", "tasks.yaml")
    assert " 02:30:00 UTC" in oncue("apply", "tasks.yaml") + oncue("next", "hello")
    with subprocess.Popen([*command, "agent", "--app", "jobs"], env=env | {"PATH": "/bin"}, cwd=cluster.work) as agent:
        try:
            assert "hello\n" in oncue("run", "hello", "--wait", "--due", "2027-01-01")
            assert wait_until(lambda: "pip install 'oncue-agent[sql]'" in oncue("probe", "rows"))
        finally:
            agent.terminate()


def test_the_agents_distribution_names_every_library_that_its_code_imports():
    project = tomllib.loads((ROOT / "agent/pyproject.toml").read_text())["project"]
    named = [*project["dependencies"], *(each for extra in project["optional-dependencies"].values() for each in extra)]
    declared = {Requirement(each).name.lower() for each in named} | {"cryptography"}  # which msal brings
    code = "".join(path.read_text() for top in ("agent", "client") for path in (ROOT / top / "oncue").rglob("*.py"))
    owners = metadata.packages_distributions()
    imported = set(re.findall(r"^ *(?:import (?=[\w.]+(?: as \w+)?$)|from (?=[\w.]+ import))(\w+)", code, re.M))
    for module in imported & owners.keys() - {"oncue"}:
        assert declared & {name.lower().replace("_", "-") for name in owners[module]}, module
