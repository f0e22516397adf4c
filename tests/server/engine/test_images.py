"""Where tasks with an image go, and how long their leases last."""

import pytest

from oncue.server.times import SECOND
from tests.support.catalogs import Shelf, errors
from tests.support.rig import DAY, HOUR, Rig


def test_only_an_agent_with_containers_gets_an_image_and_a_confined_one_gets_nothing_else():
    rig = Rig("""
        defaults: {image: debian}
        tasks: {boxed: {run: x}, script: {script: x, triggers: [{watch: {folder: /in}}]}}
    """)
    assert "--containers" in rig.reason(rig.request("boxed"))
    rig.vanish("agent")
    rig.connect("confined", capabilities=["image", "only_images"])
    rig.wait(20 * SECOND)
    assert "--allow-host" in rig.reason(rig.request("script"))
    assert rig.running_tasks == ["boxed"] and rig.watch("script").agent is None


@pytest.mark.parametrize(("timeout", "lost_after"), [("", None), ("timeout: 1h,", 2 * HOUR + 125 * SECOND)])
def test_a_pod_is_not_lost_with_its_agent_until_its_own_deadline_has_passed(timeout, lost_after):
    rig = Rig(f"tasks: {{job: {{run: x, image: debian, {timeout} retries: 1, lease: 1m}}}}", slots=0)
    rig.connect("cluster", capabilities=["image", "kubernetes"])
    rig.request("job")
    rig.vanish("cluster")
    rig.restart()
    rig.wait(2 * HOUR if lost_after else 30 * DAY)
    assert rig.runs()[0].status == "running"
    rig.wait(125 * SECOND)
    assert rig.runs()[0].status == ("ready" if lost_after else "running")


@pytest.mark.parametrize(
    ("task", "advice"),
    [
        ("script: x, image: debian", "only with `run`"),
        ("run: x, image: debian, user: ann", "does not go with `image`"),
        ("run: x, image: debian, cwd: ~/jobs", "must begin with /"),
        ("run: x, image: {memory: 1G}", "needs `name`"),
        ("run: x, image: 'oci:/srv/image'", "not the name of an image"),
        ("run: x, image: {name: debian, memory: 512}", "with its unit"),
        ("run: x, image: {name: debian, cpus: 0}", "number of CPUs"),
        ("run: x, image: {name: debian, mounts: ['data:/data']}", "is not a mount"),
        ("run: x, image: {name: debian, network: 'container:other'}", "name of a network"),
    ],
)
def test_an_image_that_cannot_work_is_refused(task, advice):
    [fault] = errors(Shelf().plan(f"tasks: {{t: {{{task}}}}}")).values()
    assert advice in fault
