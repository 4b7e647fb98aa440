"""What a hook needs. It makes no `Shelf` or `Workspace`, since importing them would make it a quarter slower."""

from agentshelf.access.opening import open_with_index
from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.config.settings import Agent, Config
from agentshelf.context import briefing
from agentshelf.context.briefing import LESSON as LESSON_MARK
from agentshelf.context.briefing import Briefing
from agentshelf.context.lessons import TOPIC_CHARACTERS
from agentshelf.context.parts import for_escaping

__all__ = ["LESSON_MARK", "TOPIC_CHARACTERS", "Briefing", "brief_from_store", "for_escaping"]


async def brief_from_store(
    config: Config, address: str, agent: Agent, project: str | None, topic: str, told: list[str] | None, cap: int | None
) -> Briefing:
    """What `internal.context.brief` says, from a store that is opened only for this, and is not made."""
    async with open_with_index(config, address, create=False) as (store, indexer):
        view = View(store, indexer, Access.of_agent(agent), store.database).in_project(project)
        return await briefing.brief(view, topic, told, cap)
