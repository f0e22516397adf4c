"""An agent does not spend a failover waiting on the leader that froze."""

import pytest

from oncue.agent.link.failover import SKIP_FOR, Failover
from oncue.client.channel import connection_failure
from oncue.client.settings import Address

BOTH = A, B = [Address("a", 7420), Address("b", 7420)]


@pytest.mark.parametrize(
    "why", ["Stream removed (ping timeout)", connection_failure(A, "failed to connect: timed out")]
)
def test_a_silent_server_is_left_out_for_a_while_unless_there_is_no_other(why):
    failover = Failover()
    failover.failed(A, why, 1)
    assert failover.round(BOTH, SKIP_FOR) == [B]
    assert failover.round([A], SKIP_FOR) == [A]
    assert failover.round(BOTH, SKIP_FOR + 1) == BOTH


def test_a_server_that_answers_or_closes_the_connection_is_tried_again_at_once():
    failover = Failover()
    failover.failed(A, "Stream removed (Socket closed)", 1)
    failover.failed(B, "this server is not the leader", 1)
    assert failover.round(BOTH, 1) == BOTH
