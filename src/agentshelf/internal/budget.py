"""What an agent is told through one client, with an account of how the budget was spent."""

from dataclasses import dataclass, replace

from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.context import block, briefing, budget
from agentshelf.context.budget import Amount, Block, budget_of
from agentshelf.context.lessons import TOPIC_CHARACTERS
from agentshelf.context.parts import for_escaping
from agentshelf.internal.clients import ClientEntry, HookLimits
from agentshelf.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Told:
    """A `block` that may take `max_bytes`. `at_prompt` is what a hook adds to it at a prompt, if there is a topic."""

    block: Block
    max_bytes: int
    at_prompt: Block | None = None

    @property
    def left_out(self) -> tuple[Amount, ...]:
        """All that is missing from both, summed for each kind of thing."""
        shares = [*self.block.shares, *(self.at_prompt.shares if self.at_prompt else ())]
        amounts = [amount for share in shares for amount in share.left_out]
        return budget.totals([*amounts, Amount(self.block.overflow, "file")])


def as_started_by(workspace: Workspace, entry: ClientEntry) -> Workspace:
    """The workspace that a client's own server has: its mounts and settings, and its project if it names one."""
    view = workspace._view
    access = replace(Access.of_agent(entry.agent), project=view.access.project)
    return Workspace(replace(view, access=access).in_project(entry.project))


async def told_by_tool(workspace: Workspace, topic: str | None) -> Told:
    """What `get_context` gives."""
    return Told(await block.build(workspace._view, topic=topic), budget_of(workspace._view))


async def told_by_hook(workspace: Workspace, hook: HookLimits, prompt: str | None) -> Told:
    """What a client's hook says at the start of a conversation, and then at its first `prompt`."""
    view = workspace._view
    at_start, known = await _brief(view, hook, "", None)
    at_prompt = None
    if prompt:
        at_prompt, _ = await _brief(view, hook, prompt[:TOPIC_CHARACTERS], known)
    return Told(at_start, briefing.budget_within(view, hook.max_bytes), at_prompt)


async def _brief(view: View, hook: HookLimits, topic: str, known: list[str] | None) -> tuple[Block, list[str]]:
    said, now_known = await briefing.brief_as_block(view, topic, known, hook.max_bytes)
    if hook.escapes_angle_brackets:
        said = replace(said, text=for_escaping(said.text))
    return said, now_known
