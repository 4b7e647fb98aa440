import asyncio

import mcp_types as types
import pytest
from mcp.shared.exceptions import MCPError

from agentshelf.errors import ShelfError
from agentshelf.server import resources, subscriptions
from tests.server.wire import PATIENCE

pytestmark = pytest.mark.filterwarnings("ignore:resources/(un)?subscribe is removed")

CONTEXT, FILES = "agentshelf://context", "agentshelf://files/"
BOTH_ERAS = pytest.mark.parametrize("route", ["sse-handshake", "http-stateless"])


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(subscriptions, "POLL_SECONDS", 0.01)


class Subscriber:
    """An agent that subscribes in the way of its era."""

    def __init__(self, shelf):
        self._shelf, self.heard = shelf, asyncio.Queue()

    @classmethod
    async def to(cls, shelf, *uris, agent="ann"):
        subscriber = cls(shelf)
        subscriber.agent = await shelf.agent(agent, message_handler=subscriber._hear)
        subscriber.client = subscriber.agent.client
        await subscriber.add(*uris)
        return subscriber

    async def add(self, *uris):
        """Returns those that the server will watch."""
        if self._shelf.route.endswith("stateless"):
            stream = await self._shelf.stack.enter_async_context(self.client.listen(resource_subscriptions=uris))
            return stream.honored.resource_subscriptions
        for uri in uris:
            await self.client.subscribe_resource(uri)
        return list(uris)

    async def next(self):
        return await asyncio.wait_for(self.heard.get(), PATIENCE)

    async def _hear(self, message):
        if isinstance(message, types.ResourceUpdatedNotification):
            self.heard.put_nowait(message.params.uri)


@pytest.mark.parametrize(
    "route", ["stdio-handshake", "stdio-stateless", "sse-handshake", "sse-stateless", "http-stateless"]
)
async def test_a_subscriber_hears_of_a_change_by_another_process(shelf):
    ann = await Subscriber.to(shelf, f"{FILES}My%20plan.md")
    assert ann.client.server_capabilities.resources.subscribe
    assert not ann.client.server_capabilities.tools.list_changed
    await asyncio.to_thread(shelf.run, "write", "my plan.md", "--agent", "ann", stdin=b"x")
    assert await ann.next() == f"{FILES}My%20plan.md"


@pytest.mark.parametrize("route", ["http-handshake"])
async def test_where_nothing_could_be_sent_nothing_is_offered(ann):
    assert not ann.client.server_capabilities.resources.subscribe
    with pytest.raises(MCPError, match="Method not found"):
        await ann.client.subscribe_resource(CONTEXT)


@BOTH_ERAS
async def test_each_of_creating_changing_and_deleting_is_heard_once(shelf):
    ann = await Subscriber.to(shelf, f"{FILES}a.md", f"{FILES}last.md")
    for tool, arguments in (
        ("write_file", {"content": "x"}),
        ("edit_file", {"old": "x", "new": "y"}),
        ("delete_file", {}),
    ):
        await ann.agent.ok(tool, path="a.md", **arguments)
        assert await ann.next() == f"{FILES}a.md"
    await ann.agent.write("last.md")
    assert await ann.next() == f"{FILES}last.md"


@BOTH_ERAS
async def test_nothing_is_heard_of_another_agents_files_or_of_hidden_ones(shelf):
    shelf.configure("""
        workspace: {shared: {team: acme}}
        agents: {ann: {policy: {deny: [read_file(shared/team/hr)]}}, bob: }
    """)

    ann = await Subscriber.to(shelf, CONTEXT, f"{FILES}MEMORY.md")
    bob = await Subscriber.to(shelf, f"{FILES}MEMORY.md", agent="bob")
    await bob.agent.write("shared/team/hr/pay.md")
    await bob.agent.write("MEMORY.md")
    assert await bob.next() == f"{FILES}MEMORY.md"
    await bob.agent.write("MEMORY.md", append=True)
    assert await bob.next() == f"{FILES}MEMORY.md"
    ann_heard_early = not ann.heard.empty()
    await bob.agent.write("shared/team/new.md")
    assert (ann_heard_early, await ann.next()) == (False, CONTEXT)


@BOTH_ERAS
async def test_what_may_not_be_read_cannot_be_subscribed_to(shelf):
    shelf.configure("policy: {deny: [read_file(hr)]}")
    ann = await Subscriber.to(shelf)
    for uri, code in ((f"{FILES}HR/pay.md", -32602), (f"{FILES}../a.md", -32602), ("agentshelf://other", -32002)):
        if shelf.route.endswith("stateless"):
            assert await ann.add(uri, CONTEXT) == [CONTEXT]
        else:
            with pytest.raises(MCPError) as refused:
                await ann.add(uri)
            assert refused.value.code == code


@pytest.mark.parametrize("route", ["sse-handshake"])
async def test_unsubscribing_ends_the_news_and_the_looking(shelf):
    ann = await Subscriber.to(shelf, f"{FILES}a.md", f"{FILES}b.md")
    (watcher,) = [task for task in asyncio.all_tasks() if task.get_coro().__qualname__ == "Watch.run"]
    await ann.client.unsubscribe_resource(f"{FILES}a.md")
    await shelf.put({"a.md": "x", "b.md": "x"})
    assert await ann.next() == f"{FILES}b.md"
    await ann.client.unsubscribe_resource(f"{FILES}b.md")
    await asyncio.wait([watcher], timeout=PATIENCE)
    assert watcher.cancelled()


@BOTH_ERAS
async def test_a_change_made_while_the_store_fails_is_heard_afterwards(shelf, monkeypatch):
    ann, failed = await Subscriber.to(shelf, f"{FILES}a.md"), asyncio.Event()

    async def fail(view, uri):
        failed.set()
        raise ShelfError("busy", "Not now.")

    with monkeypatch.context() as patch:
        patch.setattr(resources, "state_of", fail)
        await failed.wait()
        await shelf.put({"a.md": "x"})
    assert await ann.next() == f"{FILES}a.md"


@BOTH_ERAS
async def test_an_agent_can_have_only_so_many(shelf, monkeypatch):
    monkeypatch.setattr(subscriptions, "MOST_WATCHED", 3)
    ann = await Subscriber.to(shelf, f"{FILES}a", f"{FILES}b")
    with pytest.raises(MCPError, match="An agent may have 3 subscriptions at once"):
        await ann.add(f"{FILES}c", f"{FILES}d")
