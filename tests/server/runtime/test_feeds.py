from types import SimpleNamespace

from oncue.server.runtime import feeds
from oncue.server.times import SECOND
from tests.support.rig import Rig


def test_a_flood_is_described_in_part_and_the_rest_is_counted():
    rig = Rig("tasks: {note: {run: echo}}", slots=0)
    rig.request("note")
    batch = SimpleNamespace(runs=list(rig.state.runs.values()) * (feeds.MAX_IN_A_COMMIT + 5))
    all_feeds = feeds.Feeds()

    def described(commits):
        news = [all_feeds.prepare(rig.state, batch) for _ in range(commits)]
        assert all(len(each.changes) + each.skipped == len(batch.runs) for each in news)
        return sum(len(each.changes) for each in news)

    with all_feeds.all_runs():
        assert described(feeds.MAX_IN_A_BURST // feeds.MAX_IN_A_COMMIT) == feeds.MAX_IN_A_BURST
        assert described(3) == 3  # one each, so that followers hear of the others
        rig.state.now += SECOND
        assert described(feeds.MAX_A_SECOND_AFTER_IT // feeds.MAX_IN_A_COMMIT + 1) == feeds.MAX_A_SECOND_AFTER_IT + 1
