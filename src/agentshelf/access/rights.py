"""Who is acting, which mount a path leads to, and what they may do there. Nothing here touches a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from agentshelf import paths
from agentshelf.access.disk_paths import mounted_path, seems_on_disk
from agentshelf.access.homes import Home, homes_of
from agentshelf.access.place import Place
from agentshelf.access.policy import NO_RULES, Policy, may_match_under
from agentshelf.config.mounts import every_tree
from agentshelf.config.settings import CHANGING_TOOLS, Agent, Config, Mount, Right
from agentshelf.errors import ShelfError
from agentshelf.records import OWNER, author_of
from agentshelf.text.display import series

SHARED_PREFIX = f"{paths.SHARED}/"

Operation = Literal["read", "add", "change", "delete"]
"""`add` is creating or appending without a version. It is the only change that needs no right to read."""

_RIGHTS: dict[Operation, tuple[Right, ...]] = {
    "read": ("read",),
    "add": ("write",),
    "change": ("write", "read"),
    "delete": ("delete", "read"),
}


@dataclass(frozen=True)
class Access:
    """One caller's mounts and rights.

    Attributes:
        author: The name under which history records this caller's changes.
        client: The MCP client that the caller is using, if that is known.
        config: Is set for the owner over the whole store, who needs it to say in which workspace a file is.
        project: The name of the project that the caller is working in. It chooses what is shown, and gives no right.
    """

    agent: Agent
    policy: Policy
    author: str
    client: str | None = None
    is_owner: bool = False
    config: Config | None = None
    project: str | None = None

    @property
    def sees_all_trees(self) -> bool:
        return self.config is not None

    @classmethod
    def of_agent(cls, agent: Agent) -> Self:
        return cls(agent, Policy(agent.rules), author_of(agent.name), project=agent.project)

    @classmethod
    def of_owner(cls, agent: Agent) -> Self:
        """The person who owns the store, in an agent's workspace. Only a read-only folder binds them."""
        own, *shared = (replace(mount, writable=mount.writable or not mount.folder) for mount in agent.mounts)
        unbound = replace(agent, own=own, shared=tuple(shared), tools=frozenset())
        return cls(unbound, NO_RULES, OWNER, is_owner=True, project=agent.project)

    @classmethod
    def of_whole_store(cls, config: Config, trees: Sequence[str]) -> Self:
        """The owner, over every tree at once. Paths are shown as `tree:path`, and none can be named."""
        labelled = []
        for mount in every_tree(config, trees):
            label = f"{mount.folder}/" if mount.folder else f"{mount.tree}:"
            labelled.append(replace(mount, name=mount.tree, label=label))
        nowhere = Mount("", "", writable=False)
        agent = Agent(own=nowhere, shared=tuple(labelled), tools=frozenset(), config_file=config.common.config_file)
        return cls(agent, NO_RULES, OWNER, is_owner=True, config=config)

    def home_of(self, place: Place) -> Home:
        """A path by which the caller can name a file, and the workspace in which that path holds."""
        if self.config is None:
            return Home(place.path, self.agent.name)
        return homes_of(self.config, place.mount, place.inner)[0]

    def names_of(self, place: Place) -> list[str]:
        """Every path that the caller may know a file by."""
        if self.config is None:
            return [place.path]
        return [place.path, place.inner, *(home.path for home in homes_of(self.config, place.mount, place.inner))]

    @cached_property
    def tools(self) -> frozenset[str]:
        """The tools on offer, without their prefix."""
        may_change = any(map(self.may_write_in, self.agent.mounts))
        return (self.agent.tools if may_change else self.agent.tools - CHANGING_TOOLS) | {"get_context"}

    def tool(self, name: str) -> str:
        """A tool's name with this agent's prefix, for use in messages."""
        return self.agent.tool_prefix + name

    def mount_of(self, path: str) -> Place | None:
        """The place of a clean path, which may be a mount's top. None for `shared` and for unknown mounts."""
        first, _, rest = path.partition("/")
        if paths.fold(first) != paths.SHARED:
            return Place(self.agent.own, path)
        name, _, inner = rest.partition("/")
        return next((Place(m, inner) for m in self.agent.shared if paths.fold(m.name) == paths.fold(name)), None)

    def place(self, text: str, operation: Operation | None) -> Place:
        """The place of the file that a caller names, if they may do this to it."""
        self.check_not_on_disk(text)
        path = paths.parse(text)
        place = self.mount_of(path)
        if place is None:
            raise self.unknown_mount(path)
        if not place.inner:
            raise ShelfError("bad_path", f"{path} is a folder. Name a file in it, such as {place.path}notes.md.")
        if operation:
            self.check(place, operation)
        return place

    def check_not_on_disk(self, text: str) -> None:
        """Refuse a path or glob that starts with a mounted folder's path on disk, and say what to use."""
        if seems_on_disk(text) and not self.sees_all_trees:
            mounted = mounted_path(text, self.visible_mounts())
            if mounted:
                raise ShelfError("bad_path", f"Paths start at the top of the workspace, not of a disk. Use {mounted}.")

    def check(self, place: Place, operation: Operation) -> None:
        """Raise the refusal, if there is one."""
        refusal = self.refusal(place, operation)
        if refusal:
            raise refusal

    def shows(self, place: Place) -> bool:
        """Whether a path of a mount's tree may be seen. One under `shared` in the own tree is covered by the mounts."""
        covered = not place.mount.name and place.key.partition("/")[0] == paths.SHARED
        return not covered and self.may(place, "read")

    def unknown_mount(self, path: str) -> ShelfError:
        mounts = series([mount.prefix for mount in self.visible_mounts() if mount.name], last="or")
        fix = f"Use a path under {mounts}." if mounts else f"There are none, so use a path outside {SHARED_PREFIX}."
        return ShelfError("bad_path", f"{path} is in no mount, and {SHARED_PREFIX} holds only mounts. {fix}")

    def visible_mounts(self) -> list[Mount]:
        """The own tree, and the mounts that the policy does not close."""
        return [m for m in self.agent.mounts if not m.name or self._may_somewhere_in("read", m)]

    def may_write_in(self, mount: Mount) -> bool:
        return mount.writable and (self._may_somewhere_in("write", mount) or self._may_somewhere_in("delete", mount))

    def _may_somewhere_in(self, right: Right, mount: Mount) -> bool:
        return self.policy.may_allow_under(right, *_extent(mount))

    def may(self, place: Place, operation: Operation) -> bool:
        return self.refusal(place, operation) is None

    def refusal(self, place: Place, operation: Operation) -> ShelfError | None:
        """Why this may not be done, if so. It depends on the path alone, and so says nothing of what is there."""
        if self.policy.is_open and (operation == "read" or place.mount.writable):
            return None
        keys = {paths.fold(place.mount.prefix + inner) for inner in {place.inner, place.entry, place.real}}
        if operation != "read" and not place.mount.writable:
            return ShelfError(
                "read_only", f"{place.mount.prefix or 'Your own tree'} is read-only. {self._where_to_write()}"
            )
        for right in _RIGHTS[operation]:
            if not all(self.policy.allows(right, key) for key in keys):
                if right != "read":
                    fix = self._where_to_write()
                elif operation != "read" and all(self.policy.allows("write", key) for key in keys):
                    fix = "You may only create it or append to it, with no version."
                else:
                    fix = "List the files to see what you may read."
                return ShelfError("denied", f"The policy does not let you {right} {place.path}. {fix}")
        if operation in ("change", "delete") and any(map(self.policy.is_append_only, keys)):
            return ShelfError("denied", f"{place.path} is append-only. Add to its end, with append set.")
        return None

    def _where_to_write(self) -> str:
        """A sentence for a refusal, on where the caller may write instead."""
        mounts = [mount for mount in self.agent.mounts if mount.writable and self._may_somewhere_in("write", mount)]
        granted = self.policy.allowed_globs("write")
        if granted is not None:
            places = [
                pattern for pattern in granted if any(may_match_under(pattern, *_extent(mount)) for mount in mounts)
            ]
        else:
            places = [mount.prefix or "your own tree" for mount in mounts if mount in self.visible_mounts()]
            if places and self.policy.restricts("write"):
                return f"You may write elsewhere in {series(places)}."
        return f"You may write to {series(places)}." if places else "You may not write anywhere."


def _extent(mount: Mount) -> tuple[str, tuple[str, ...]]:
    """The folded prefix of a mount, and those under it that are not its own."""
    return paths.fold(mount.prefix), () if mount.name else (SHARED_PREFIX,)
