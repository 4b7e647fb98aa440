"""One open store. It hands out workspaces, and does what only the store's owner may."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from weakref import WeakSet

from agentshelf.access import meaning
from agentshelf.access.opening import open_with_index
from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.config import load_config
from agentshelf.config.address import MEMORY, default_store, store_address
from agentshelf.config.settings import DEFAULT_AGENT, Config
from agentshelf.errors import ShelfError, UsageError
from agentshelf.operations import blame, forget, history, restore
from agentshelf.operations.erase_agent import agent_to_erase, erase_agent
from agentshelf.records import BlameLine, Change, DiffResult, EraseResult, ForgetResult, Reversal, Token
from agentshelf.remote.workspace import open_remote
from agentshelf.reports import CheckReport, ExportReport, ImportReport
from agentshelf.search.index.indexer import Indexer
from agentshelf.storage import tokens
from agentshelf.storage.history import tree_names
from agentshelf.storage.store import Store
from agentshelf.text.moments import read_expiry, read_moment
from agentshelf.typechecks import checks_types
from agentshelf.workspace import Workspace

Moment = str | int | datetime
"""A change's number, a time, or text as the commands take it: a number, a date, or an age such as `2h`."""

Location = str | os.PathLike[str]
"""A file or folder on the local disk. A path in a workspace is always a `str`."""

Confirm = Callable[[str], bool | None]
"""Is given a question that names what will be erased. It says no by returning False, or by raising."""

Progress = Callable[[int], object]
"""Is told now and then how many files, commits or revisions are done."""


class Shelf:
    """An open store. Get one from `open_shelf`.

    Its methods act as the owner, whose changes have the author `user` and whom no agent's policy binds. A `path` is in
    the workspace of `agent`, which by default is `default`. With neither, `log`, `diff`, `undo` and `prune` cover the
    whole store, and give paths as `tree:path`. A call that fails raises `ShelfError`.
    """

    def __init__(self, config: Config, store: Store, indexer: Indexer) -> None:
        self._config = config
        self._store = store
        self._indexer = indexer
        # Those with mounts that the config does not know of, for as long as the program holds them.
        self._mounted_by_keyword: WeakSet[Workspace] = WeakSet()

    def workspace(self, /, agent: str = DEFAULT_AGENT, **settings: object) -> Workspace:
        """An agent's workspace. It holds nothing open, so make one whenever you need it.

        Args:
            settings: Keys of that agent's section in the config, such as `workspace`, `policy` and `context`.
        """
        view = self._view(Access.of_agent(self._config.agent(agent, settings or None)))
        meaning.watch(view)
        workspace = Workspace(view)
        if "workspace" in settings:
            self._mounted_by_keyword.add(workspace)
        return workspace

    def as_owner(self, /, agent: str = DEFAULT_AGENT, **settings: object) -> Workspace:
        """An agent's workspace as the owner uses it: no policy holds, and changes have the author `user`."""
        return Workspace(self._view(Access.of_owner(self._config.agent(agent, settings or None))))

    @checks_types
    async def log(
        self,
        path: str | None = None,
        *,
        agent: str | None = None,
        by: str | None = None,
        client: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        limit: int | None = None,
        patch: bool = False,
    ) -> AsyncIterator[Change]:
        """The changes to a file, folder or glob, newest first. With `patch`, each file comes with its diff."""
        view = await self._view_of(agent, path)
        selection = history.select(self._config.common.timezone, by, client, since, until)
        async for change in history.log(view, path, selection, limit, patch=patch):
            yield change

    @checks_types
    async def blame(self, path: str, *, agent: str | None = None) -> list[BlameLine]:
        """Each line of a file, with the change that wrote it."""
        return await blame.blame(self._owner_view(agent), path)

    @checks_types
    async def diff(self, path: str | None = None, *, since: Moment, agent: str | None = None) -> DiffResult:
        """How files differ from what they were at a moment."""
        return await restore.changed_since(await self._view_of(agent, path), path, self._moment(since))

    @checks_types
    async def undo(
        self,
        change: int | None = None,
        *,
        by: str | None = None,
        client: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        path: str | None = None,
        agent: str | None = None,
        skip_conflicts: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Reversal:
        """Take back one change, or all `by` an author or through a `client` `since` a moment. Later work is kept.

        Args:
            path: Only this file, folder or glob. With no `agent`, in any agent's workspace.
            skip_conflicts: Leave the files that have later work in the way. Without it, they refuse the whole undo.
        """
        from agentshelf.operations.undo import changes as undo

        is_one = change is not None and not (by or client) and since is None and until is None
        is_many = change is None and bool(by or client) and since is not None
        if not (is_one or is_many):
            raise UsageError("Give either a change's number, or by (or client) with since.")
        view = await self._view_of(agent)
        options = undo.Options(path, skip_conflicts, dry_run)
        if change is not None:
            return await undo.undo_one(view, change, reason, options)
        selection = history.select(self._config.common.timezone, by, client, since, until)
        return await undo.undo_all(view, selection, reason, options)

    @checks_types
    async def restore(
        self,
        path: str | None = None,
        *,
        at: Moment,
        agent: str | None = None,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Reversal:
        """Make files, by default the agent's own tree, as they were at a moment. History keeps what it replaces."""
        return await restore.restore(self._owner_view(agent), path, self._moment(at), reason, dry_run=dry_run)

    @checks_types
    async def forget(self, path: str, *, agent: str | None = None, confirm: Confirm | None = None) -> ForgetResult:
        """Erase a file or folder with its history, for good.

        Args:
            confirm: Is first given a question that names what will go. If it returns False or raises, nothing does.
        """
        return await forget.forget_path(self._owner_view(agent), path, partial(_ask, confirm))

    @checks_types
    async def forget_text(self, text: str, *, confirm: Confirm | None = None) -> ForgetResult:
        """Erase a text from every file, revision, name and reason in the store, for good."""
        return await forget.forget_text(await self._view_of(None), text, partial(_ask, confirm))

    @checks_types
    async def erase_agent(self, name: str, *, confirm: Confirm | None = None) -> EraseResult:
        """Erase an agent's own tree, with its history, index entries and vectors, and its tokens, for good.

        What it wrote in shared trees is kept, and named in the result. A real folder is refused, and so is a tree that
        another agent has too: by the config, or by the keywords of a workspace of this shelf that is still held.
        """
        self._store.check_open()
        by_keyword = [workspace._view.access.agent for workspace in self._mounted_by_keyword]
        view = self._view(Access.of_owner(agent_to_erase(self._config, name, by_keyword)))
        return await erase_agent(view, partial(_ask, confirm))

    @checks_types
    async def prune(self, older_than: str | datetime, *, agent: str | None = None) -> int:
        """Drop the history from before a time, for good, and keep the files. Returns how many revisions went."""
        before = self._moment(older_than)
        if not isinstance(before, datetime):
            raise UsageError(f"older_than needs a unit, as in {older_than}d for days.")
        return await forget.prune(await self._view_of(agent), before)

    @checks_types
    async def import_files(
        self,
        folder: Location,
        *,
        agent: str | None = None,
        to: str = "",
        overwrite: bool = False,
        git: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Bring a folder's files, or one file, into the folder `to`, byte for byte. With `git`, bring its commits."""
        view, source, progress = self._owner_view(agent), _local_path("folder", folder), progress or _ignore
        # The modules that move files in and out are slow to import, and most programs never need them.
        if not git:
            from agentshelf.transfer.importing import import_files

            return await import_files(view, source, to, overwrite=overwrite, progress=progress, dry_run=dry_run)
        if dry_run:
            raise UsageError("An import from git has no dry run. To try it, import into the store `memory`.")
        from agentshelf.transfer.git.importing import import_repository

        return await import_repository(view, source, to, overwrite=overwrite, progress=progress)

    @checks_types
    async def export_files(
        self, folder: Location, *, agent: str | None = None, git: bool = False, progress: Progress | None = None
    ) -> ExportReport:
        """Write the agent's own tree to a folder, byte for byte. With `git`, write its history as a repository."""
        if git:
            from agentshelf.transfer.git.exporting import export_repository as write
        else:
            from agentshelf.transfer.exporting import export_folder as write
        return await write(self._owner_view(agent), _local_path("folder", folder), progress=progress or _ignore)

    @checks_types
    async def backup(self, to: Location) -> None:
        """Copy the whole store, also while it is in use, to a new SQLite file or an empty PostgreSQL database."""
        from agentshelf.transfer.backup import backup

        self._store.check_open()
        destination = store_address(os.fspath(to), Path())
        if destination == MEMORY:
            raise UsageError("A backup in memory would be lost at once. Name a file.")
        await backup(self._store, destination)

    @checks_types
    async def check(self, *, progress: Progress | None = None) -> CheckReport:
        """Check every stored hash, and that the tables and the search index agree with each other."""
        from agentshelf.operations.check import check

        return await check(self._view(Access.of_whole_store(self._config, [])), progress or _ignore)

    @checks_types
    async def create_token(self, agent: str, *, expires: str | timedelta | datetime | None = None) -> tuple[Token, str]:
        """A new token by which an agent can use the HTTP server, and its secret. The secret is returned only once.

        Args:
            expires: How long it is valid, such as `"30d"`, or the time at which it expires. By default it never does.
        """
        end = None if expires is None else read_expiry(expires, self._config.common.timezone)
        return await tokens.create(self._store.database, self._config.agent(agent).name, end)

    async def list_tokens(self) -> list[Token]:
        """Every token, oldest first."""
        return await tokens.listed(self._store.database)

    @checks_types
    async def revoke_token(self, token_id: str) -> Token:
        """Refuse a token from now on, on every server of this store."""
        return await tokens.revoke(self._store.database, token_id)

    def _moment(self, moment: Moment) -> int | datetime:
        return read_moment(moment, self._config.common.timezone)

    def _view(self, access: Access) -> View:
        self._store.check_open()
        return View(self._store, self._indexer, access, self._store.database)

    def _owner_view(self, agent: str | None) -> View:
        return self._view(Access.of_owner(self._config.agent(DEFAULT_AGENT if agent is None else agent)))

    async def _view_of(self, agent: str | None, path: str | None = None) -> View:
        """The owner's view of a workspace or, if neither an agent nor a path is named, of the whole store."""
        if agent is not None or path:
            return self._owner_view(agent)
        return self._view(Access.of_whole_store(self._config, await tree_names(self._store.database)))


def open_shelf(
    *,
    store: Location | None = None,
    config: Location | Mapping[str, object] | None = None,
    env: Mapping[str, str] | None = None,
) -> AbstractAsyncContextManager[Shelf]:
    """Open a store for the length of an `async with` block.

    Args:
        store: A SQLite file, a PostgreSQL URL or `"memory"`. By default the config's, else the per-user one.
        config: A config file, or a mapping with the same keys. None is read unless it is named here.
        env: The values of `${NAME}` in the config. Pass `os.environ` to use the process's own.
    """
    settings = load_config(config, _variables(env), store=store)
    return open_configured(settings, settings.store or default_store(), index_when_idle=True)


@asynccontextmanager
async def open_workspace(
    *,
    store: Location | None = None,
    agent: str = DEFAULT_AGENT,
    config: Location | Mapping[str, object] | None = None,
    env: Mapping[str, str] | None = None,
    url: str | None = None,
    token: str | None = None,
) -> AsyncIterator[Workspace]:
    """Open a store as `open_shelf` does, and give the workspace of one `agent` in it.

    Args:
        url: In place of the other arguments, a running server. The workspace is then that of the `token`'s agent.
    """
    if url is not None:
        if store is not None or config is not None or env is not None:
            raise UsageError("With url, the server has the store and the config. Leave out store, config and env.")
        async with open_remote(url, token, None if agent == DEFAULT_AGENT else agent) as workspace:
            yield workspace
        return
    if token is not None:
        raise UsageError("A token is for a server. Give its url too.")
    settings = load_config(config, _variables(env), store=store)
    # Before the store is made, in case the name is wrong.
    settings.agent(agent)
    async with open_configured(settings, settings.store or default_store(), index_when_idle=True) as shelf:
        yield shelf.workspace(agent)


@asynccontextmanager
async def open_configured(
    config: Config, address: str, *, index_when_idle: bool, create: bool = True
) -> AsyncIterator[Shelf]:
    """Open a store with a config that is already loaded. A short command has no use for `index_when_idle`.

    Without `create`, a store that is not there is not made, and an empty one in memory stands in for it.
    """
    async with open_with_index(config, address, create=create) as (store, indexer):
        if index_when_idle:
            indexer.work_when_idle()
        yield Shelf(config, store, indexer)


def _variables(env: Mapping[str, object] | None) -> Mapping[str, str]:
    """`env` as text. A number or a path is written out, and None, which dotenv gives for a bare name, is left out."""
    if not env:
        return {}
    if not isinstance(env, Mapping):
        raise UsageError(f"env must be a mapping, not {type(env).__name__}.")
    if env is os.environ:
        # On Windows it ignores the case of names, and a copy would not.
        return os.environ
    return {str(name): str(value) for name, value in env.items() if value is not None}


def _local_path(argument: str, location: Location) -> Path:
    """The path that a caller means. Empty text, such as an unset variable gives, is not the working directory."""
    text = os.fspath(location)
    if not text or "\0" in text:
        raise ShelfError("bad_path", f"{argument} is empty or holds a NUL. For the working directory, give `.`.")
    if isinstance(location, str):
        return Path(os.path.expanduser(text))
    return Path(text)


def _ask(confirm: Confirm | None, question: str) -> None:
    """Raise unless erasing may go on. It cannot be undone, so an unclear answer, such as the text "n", is a no."""
    if confirm is None:
        return
    answer = confirm(question)
    if answer is not None and answer is not True:
        raise ShelfError("denied", "Nothing was erased, as confirm returned neither True nor None.")


def _ignore(done: int) -> None:
    """The `progress` of a caller who gave none."""
