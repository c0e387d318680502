"""Which nodes to ask for an attempt, after some have refused one.

A refusal may be about the node, about the job, or about a registry that is down for a moment,
and the refusal does not say which. So no refusal lasts: each is followed by a pause that doubles.
"""

from collections import defaultdict
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

# After this many refusals in a row, with pauses of 2, 4 and 8 seconds, it is no short outage.
TRIES = 4
_LONGEST_PAUSE = 60


@dataclass
class _Pause:
    count: int = 0
    until: float = float("-inf")

    def extend(self, now: float, at_least: int = 0) -> None:
        # Jobs that were sent at the same time are refused for the same cause, and count once.
        self.count = max(self.count + (now >= self.until), at_least)
        if now >= self.until:
            self.until = now + min(2 ** min(self.count, 10), _LONGEST_PAUSE)


class Refusals:
    """Recent refusals. A `batch` is the jobs of one experiment at one eval. Times are seconds."""

    def __init__(self) -> None:
        self._of_node: dict[str, _Pause] = defaultdict(_Pause)
        self._of_batch: dict[int, dict[str, _Pause]] = defaultdict(lambda: defaultdict(_Pause))

    def note_unfit(self, batch: int, node: str, now: float) -> None:
        self._of_node[node].extend(now)
        self._of_batch[batch][node].extend(now, self._of_node[node].count)

    def note_unreadable(self, batch: int, node: str, now: float) -> None:
        """Notes that a node cannot read a batch. That is no outage, and affects no other batch."""
        self._of_batch[batch][node].extend(now, TRIES)

    def note_made(self, batch: int, node: str) -> None:
        self._of_node.pop(node, None)
        self._of_batch[batch].pop(node, None)

    def to_avoid(self, batch: int, nodes: AbstractSet[str], now: float) -> set[str]:
        """Returns the nodes not to ask now. If that is all of `nodes`, the job has to wait."""
        refusing = {node for node, pause in self._of_batch[batch].items() if now < pause.until}
        # An unfit node fails fast, so it is always free, and would be given every job.
        resting = {node for node, pause in self._of_node.items() if now < pause.until}
        return refusing if nodes <= refusing | resting else refusing | resting

    def is_hopeless(self, batch: int, nodes: AbstractSet[str]) -> bool:
        """Whether every node has had all its tries at a job that has to wait."""
        pauses = self._of_batch[batch]
        return all(node in pauses and pauses[node].count >= TRIES for node in nodes)
