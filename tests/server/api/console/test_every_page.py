"""Every link of every page is followed, for the examples and for random graphs of tasks."""

import html
import random
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

from oncue import taskfile
from tests.support.cluster import Cluster
from tests.support.console import Visitor, field, token_of, words

EXAMPLES = sorted((Path(__file__).parents[4] / "examples").glob("*/tasks.yaml"))


@pytest.fixture(scope="module")
def module_cluster(tmp_path_factory):
    """With no agent, so that nothing of the examples is run or read."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_server()
        cluster.client.set_user("janitor", roles={"*": "operator"})  # an example runs as this user
        yield cluster


def crawl(visitor, start, within):
    """The pages that can be reached from `start` whose address holds `within`."""
    pages, waiting = {}, [start]
    while waiting:
        if (path := waiting.pop()) not in pages:
            pages[path] = answer = visitor.get(path)
            assert answer.status_code == 200, f"{path}: {words(answer)}"
            links = map(html.unescape, re.findall(r'href="(/[^"#]*)', answer.text))
            waiting += [link for link in links if within in link and "delete=" not in link]
    return pages


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.parent.name)
def test_every_page_of_an_example_opens(admin, module_cluster, file):
    definitions = taskfile.read(file).definitions
    project = definitions.project = f"example-{file.parent.name}"
    module_cluster.client.apply(definitions)
    pages = crawl(admin, f"/tasks?project={project}", project)
    for task in definitions.tasks:
        assert {f"/tasks/{project}:{task.name}{tab}" for tab in ("", "/why", "/edit", "/yaml")} <= pages.keys()
    for kind in ("trigger", "calendar", "connection", "dataset"):
        for each in getattr(definitions, f"{kind}s"):
            path = f"/edit/{kind}?{urlencode({'name': f'{project}/{each.name}'})}"
            assert "cannot hold" not in pages[path].text and 'role="alert"' not in pages[path].text


@pytest.mark.parametrize("seed", range(3))
def test_a_tasks_graph_has_each_neighbour_once(admin, module_cluster, seed):
    dice, project = random.Random(seed), f"random-{seed}"
    starts = {f"t{n}": [f"t{m}" for m in dice.sample(range(n), min(n, dice.randint(1, 2)))] for n in range(7)}
    tasks = {
        name: {"run": "true", "triggers": [{dice.choice(["after", "after_failure"]): each} for each in before]}
        for name, before in starts.items()
    }
    module_cluster.apply(repr({"project": project, "tasks": tasks}))
    for name, before in starts.items():
        drawn = re.findall(r'data-id="(t\d)"\s+class="node', admin.get(f"/tasks/{project}:{name}").text)
        assert len(drawn) == len(set(drawn))
        assert {name, *before, *(later for later in starts if name in starts[later])} <= set(drawn)


LISTS = ("/", "/tasks", "/chains", "/queues", "/limits", "/runs", "/audit")
LISTS += ("/connections", "/calendars", "/datasets", "/triggers")


@pytest.fixture(scope="module")
def two_projects(module_cluster):
    for project in ("north", "south"):
        module_cluster.apply(f"""
            project: {project}
            queues: {{{project}-thing: {{}}}}
            limits: {{{project}-thing: {{concurrency: 1}}}}
            connections: {{{project}-thing: {{url: 'sqlite:///things.db'}}}}
            datasets: {{{project}-thing: {{connection: {project}-thing, table: things}}}}
            calendars: {{{project}-thing: {{}}}}
            triggers: {{{project}-thing: {{event: {{}}}}}}
            tasks: {{{project}-thing: {{run: 'true', queue: {project}-thing}}}}
        """)
        module_cluster.client.run(f"{project}/{project}-thing")


@pytest.mark.parametrize("path", LISTS)
def test_each_list_filters_by_project(admin, two_projects, path):
    text = admin.get(path, params={"project": "north"}).text
    assert "<option selected>north<" in text
    assert "north-thing" in text and "south-thing" not in text


def test_no_form_or_filter_reaches_into_another_project(module_cluster, two_projects):
    with Visitor(module_cluster.server.http_url) as editor:
        editor.sign_in(token_of(module_cluster, "northerner", "editor", "north"))
        for path in (*LISTS, "/tasks/north:north-thing/trigger", "/new-task/form", "/new/trigger", "/new/dataset"):
            assert all(
                "south-thing" not in editor.get(path, params={"project": each}).text for each in ("", "south", "*")
            )
        for kind in ("connection", "queue", "limit", "calendar", "dataset", "trigger"):
            name = "south-thing" if kind == "queue" else "south/south-thing"
            assert editor.get(f"/edit/{kind}?name={name}").status_code == 404
            assert editor.send_form(f"/delete/{kind}?name={name}").status_code == 404
            digest = field(editor.get(f"/new/{kind}"), "digest")
            assert editor.send_form(f"/new/{kind}", name="mine", project="south", digest=digest).status_code == 403
