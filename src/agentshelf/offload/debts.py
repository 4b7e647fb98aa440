"""How much rest each agent owes, for the time that it has kept the others waiting."""

import time

_REST_PER_SECOND = 39
_MOST_OWED_SECONDS = 40.0
_LONGEST_REST_SECONDS = 20.0
# A call that cost little waits little, however much the agent's other calls have cost.
_MOST_WAIT_PER_SECOND = 800
_AT_WORK_SECONDS = 5.0


class Debts:
    """The debts of the agents that one event loop serves. An agent with none is *ordinary*.

    A debt is paid off as time passes. It grows only while an ordinary agent is at work.
    """

    def __init__(self) -> None:
        self._paid_at: dict[str, float] = {}
        # When they last called, of the two latest ordinary agents.
        self._ordinary_calls: dict[str, float] = {}

    def note_call(self, agent: str) -> None:
        if not self._owed(agent):
            self._paid_at.pop(agent, None)
            others = [(other, when) for other, when in self._ordinary_calls.items() if other != agent]
            self._ordinary_calls = dict([*others[-1:], (agent, time.monotonic())])

    def add(self, agent: str, seconds: float) -> None:
        """Note that an agent has kept the server busy for so long."""
        earlier = min(self._owed(agent), _MOST_OWED_SECONDS) if self.is_in_the_way(agent) else 0
        self._paid_at[agent] = time.monotonic() + earlier + seconds * _REST_PER_SECOND

    def is_in_the_way(self, agent: str) -> bool:
        """Whether an agent has a debt while an ordinary one is at work."""
        return self._owed(agent) > 0 and self.are_others_at_work(agent)

    def are_others_at_work(self, agent: str) -> bool:
        """Whether another agent, an ordinary one, has called lately."""
        lately = time.monotonic() - _AT_WORK_SECONDS
        return any(when > lately for other, when in self._ordinary_calls.items() if other != agent)

    def rest_before(self, agent: str, seconds: float) -> float:
        """How long work of so many seconds must rest, if it has not been added yet."""
        if not self.is_in_the_way(agent):
            return 0
        return min(self._owed(agent), seconds * _MOST_WAIT_PER_SECOND, _LONGEST_REST_SECONDS)

    def rest_after(self, agent: str, seconds: float) -> float:
        """How long a call that has added `seconds` must rest. It waits only for what was owed before it."""
        earlier = max(0, self._owed(agent) - seconds * _REST_PER_SECOND)
        return min(earlier, self.rest_before(agent, seconds))

    def _owed(self, agent: str) -> float:
        return max(0, self._paid_at.get(agent, 0) - time.monotonic())
