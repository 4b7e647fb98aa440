"""The command that checks the config, the connected clients and the store."""

from collections.abc import Iterator

from agentshelf import paths
from agentshelf.cli.app import command
from agentshelf.cli.output import progress, say, show
from agentshelf.cli.setup import Setup
from agentshelf.config import default_folders
from agentshelf.config.address import MEMORY, is_missing_file, shown
from agentshelf.config.settings import Agent, Mount
from agentshelf.errors import ShelfError
from agentshelf.globs import has_magic
from agentshelf.shelf import open_configured
from agentshelf.text.display import counted

_DAMAGE_SHOWN = 50


@command("check", only_reads=True)
async def check_store(setup: Setup) -> None:
    """Check the config, the mounts, the connected clients and every stored hash."""
    from agentshelf.cli.client_report import show_connected_clients

    store, config = setup.store, setup.config
    agents = config.agents.values() if config.agents and not setup.named_agent else [setup.agent]
    show(f"Config: {config.file or 'none'}")
    for agent in agents:
        show("\n  ".join([f"Agent {agent.name}:", *_describe(agent)]))
    show(f"Store: {shown(store)}")
    say(*default_folders.advice_on_moving(setup.config_file, store))
    # Look first, because trying a client's entry is a use, which makes the store.
    store_is_missing = is_missing_file(store)
    if store_is_missing:
        show("There is no store there yet. The first use makes it.")
    await show_connected_clients()
    if store_is_missing:
        # The model can be tried without the store.
        async with open_configured(config, MEMORY, index_when_idle=False) as empty:
            show((await empty.check()).recall)
        return
    async with setup.open_shelf() as shelf:
        with progress("Checking") as tell:
            report = await shelf.check(progress=tell)
    show(report.recall)
    say(*report.notes)
    if report.damage:
        say(*report.damage[:_DAMAGE_SHOWN])
        found = counted(len(report.damage), "fault")
        raise ShelfError("storage", f"The store is damaged: {found}. Keep a copy of it, and go back to a backup.")
    show(f"Sound: {counted(report.files, 'file')} and {counted(report.revisions, 'revision')}.")


def _describe(agent: Agent) -> Iterator[str]:
    """A line for each of an agent's mounts and rules, and for its command."""
    for mount in agent.mounts:
        yield _describe_mount(mount)
    context_command = agent.context.command
    if context_command and context_command.program:
        yield f"The context runs {context_command.program}"
    elif context_command:
        yield f"The context runs {context_command.arguments[0]}, which is NOT ON THE PATH"
    for rule in agent.rules.allow:
        yield f"Allow {rule.right}: {_describe_glob(rule.glob, agent)}"
    for rule in agent.rules.deny:
        yield f"Deny {rule.right}: {_describe_glob(rule.glob, agent)}"
    for glob in agent.rules.append_only:
        yield f"Append only: {_describe_glob(glob, agent)}"


def _describe_mount(mount: Mount) -> str:
    place = mount.prefix or "The top"
    if mount.folder is None:
        return f"{place} is the tree {mount.tree} ({mount.mode})"
    if not mount.is_missing:
        return f"{place} is the folder {mount.folder} ({mount.mode})"
    return f"{place} is the folder {mount.folder} ({mount.mode}), which is NOT THERE"


def _describe_glob(glob: str, agent: Agent) -> str:
    """A rule's glob, with a remark if it probably matches less than was meant."""
    steps = paths.fold(glob).split("/")
    mounted = {paths.fold(mount.name) for mount in agent.shared}
    if len(steps) > 1 and steps[0] == paths.SHARED and not has_magic(steps[1]) and steps[1] not in mounted:
        return f"{glob}, which is in NO MOUNT of this agent"
    if len(steps) == 1 and has_magic(glob) and glob not in ("*", "**"):
        return f"{glob}, at the top only (**/{glob} reaches every folder)"
    return glob
