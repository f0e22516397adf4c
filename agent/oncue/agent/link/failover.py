"""Which servers to try next."""

from collections.abc import Sequence

from oncue.agent import clock
from oncue.client.settings import Address

# From the soonest that a frozen leader is noticed until the latest that a standby has taken over.
REST = 5 * clock.SECOND


class Rota:
    """Each try of a silent server takes seconds, in which a standby may be ready and waiting. So it is rested."""

    def __init__(self) -> None:
        self._rested_until: dict[Address, int] = {}

    def round(self, addresses: Sequence[Address], now: int) -> Sequence[Address]:
        return [address for address in addresses if self._rested_until.get(address, 0) <= now] or addresses

    def failed(self, address: Address, why: str, now: int) -> None:
        if "ping timeout" in why or "does not answer" in why:
            self._rested_until[address] = now + REST
