"""Which servers to try next."""

from collections.abc import Sequence

from oncue.agent import clock
from oncue.client.settings import Address

# From the soonest that a frozen leader is noticed until the latest that a standby has taken over.
SKIP_FOR = 5 * clock.SECOND


class Failover:
    """Skips a silent server for a while: each try of it takes seconds, in which a standby may be ready and waiting."""

    def __init__(self) -> None:
        self._skipped_until: dict[Address, int] = {}

    def round(self, addresses: Sequence[Address], now: int) -> Sequence[Address]:
        return [address for address in addresses if self._skipped_until.get(address, 0) <= now] or addresses

    def failed(self, address: Address, why: str, now: int) -> None:
        if "ping timeout" in why or "does not answer" in why:
            self._skipped_until[address] = now + SKIP_FOR
