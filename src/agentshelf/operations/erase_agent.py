"""Erasing all that is one agent's own, as when a user leaves an app."""

from collections.abc import Callable, Sequence

from agentshelf.access.view import View
from agentshelf.config.settings import Agent, Config, check_name
from agentshelf.errors import ShelfError
from agentshelf.operations.forget import OUT_OF_REACH, erase_for_good
from agentshelf.records import OWNER, EraseResult, author_of
from agentshelf.storage import erase, footprint, tokens
from agentshelf.storage.database import Transaction
from agentshelf.storage.store import Store
from agentshelf.text.display import counted, series


def agent_to_erase(config: Config, name: str, by_keyword: Sequence[Agent]) -> Agent:
    """The agent's settings, if its own tree is in the store and is no one else's.

    Args:
        by_keyword: The agents to which a program has given mounts that the config does not have.
    """
    check_name("An agent's name", name)
    if config.agents is None or name in config.agents:
        agent = config.agent(name)
    else:
        # It may have been taken out of the config first.
        agent = Agent().named(name)

    for own in [agent.own, *(each.own for each in by_keyword if each.name == name)]:
        if own.folder:
            message = (
                f"The files of {name} are the real folder {own.folder}, so nothing was erased."
                " Use `agentshelf forget PATH` on what must go."
            )
            raise ShelfError("denied", message)
        if own.tree != agent.own.tree:
            message = (
                f"A keyword gave {name} the tree {own.tree}, and the config gives {agent.own.tree}, so nothing was"
                f" erased. Open the shelf with a config that gives {name} the tree to erase."
            )
            raise ShelfError("denied", message)

    if config.agents is None:
        others = [("every agent", config.common)]
    else:
        others = [(who, other) for who, other in config.agents.items() if who != name]
    others += [(other.name, other) for other in by_keyword if other.name != name]
    sharers = sorted({who for who, other in others if any(mount.tree == agent.own.tree for mount in other.mounts)})
    if sharers:
        message = (
            f"The tree {agent.own.tree} of {name} is also in the workspace of {series(sharers, most=5)}, so nothing was"
            " erased. Take it out of there, or use `agentshelf forget PATH` on what must go."
        )
        raise ShelfError("denied", message)
    return agent


async def erase_agent(view: View, confirm: Callable[[str], object]) -> EraseResult:
    """Erase the own tree and the tokens of the agent whose workspace `view` shows. `confirm` may raise."""
    agent, database = view.access.agent, view.store.database
    tree, author = agent.own.tree, author_of(agent.name)
    files = counted(len(await footprint.paths_in(database, tree)), "file")
    question = f"Erase the tree {tree}, with its {files} and all their history, and every token of {agent.name}?"
    guests = sorted(await footprint.authors_in(database, tree) - {author, OWNER})
    if guests:
        question = f"{series(guests, most=3)} also wrote in this tree. {question}"
    confirm(question)

    async def rewrite(store: Store, transaction: Transaction) -> tuple[list[str], int, int]:
        paths = await footprint.paths_in(transaction, tree)
        return paths, await erase.erase_tree(transaction, tree), await tokens.revoke_all(transaction, agent.name)

    paths, revisions, revoked = await erase_for_good(view, rewrite)
    prefixes = {mount.tree: mount.prefix for mount in agent.shared}
    written = await footprint.files_written_by(database, author)
    shared = sorted(prefixes.get(other, f"{other}:") + path for other, path in written)
    notes = []
    if guests:
        notes.append(f"What {series(guests, most=3)} wrote in this tree went with it.")
    if shared:
        notes.append(
            f"What {agent.name} wrote in other trees is kept, under that name: {series(shared, most=5)}."
            " `agentshelf forget` erases a file or a text there."
        )
    return EraseResult(
        count=revisions, paths=tuple(paths), tokens=revoked, shared=tuple(shared), notes=(*notes, OUT_OF_REACH)
    )
