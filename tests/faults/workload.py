"""What a client does: the work of an agent in a hurry, on few enough files that it keeps meeting the others."""

import sys
from typing import NamedTuple

from tests.faults import tasks

TREES = ("red", "blue")
REAL_FOLDER = "green"
FOLDERS = [f"shared/{mount}/{folder}" for mount in (*TREES, REAL_FOLDER) for folder in ("new", "old")]
PATHS = [f"{folder}/{name}" for folder in FOLDERS for name in ("a.md", "b.md")]

TOOLS = {
    "list": "list_files",
    "read": "read_file",
    "create": "write_file",
    "replace": "write_file",
    "merge": "write_file",
    "append": "write_file",
    "edit": "edit_file",
    "edits": "edit_file",
    "move": "move_file",
    "delete": "delete_file",
    "undo": "undo_change",
}
_TASKS_KEPT = 6


def is_on_disk(path):
    return path.startswith(f"shared/{REAL_FOLDER}/")


class Copy(NamedTuple):
    version: str
    text: str


class Workload:
    def __init__(self, client, random):
        self._client, self._random = client, random
        self._present, self._copies = [], {}

    async def step(self):
        weights = {
            self._list: 3,
            self._create: 1,
            self._replace: 14,
            self._merge: 20,
            self._append: 22,
            self._edit: 10,
            self._edits: 8,
            self._move: 7,
            self._delete: 4,
            self._undo: 14,
        }
        (act,) = self._random.choices(list(weights), list(weights.values()))
        await act(self._random.choice(self._present or PATHS))

    async def read(self, path):
        self._copies.pop(path, None)
        call, answer = await self._client.call("read", path=path)
        if answer:
            # Many calls hold the same text, and a long run keeps them all.
            call.text = sys.intern("".join(row.split("\t", 1)[1] + "\n" for row in answer.rows))
            self._copies[path] = Copy(answer["version"], call.text)
        elif path in self._present:
            self._present.remove(path)

    async def _list(self, _):
        _, answer = await self._client.call("list", pattern="shared/**")
        if answer:
            self._present = sorted(answer.column(0))

    async def _create(self, _):
        await self._client.call("create", path=self._free_path(), content=self._two_new_tasks())

    async def _replace(self, path):
        if copy := await self._copy_of(path):
            text = tasks.text_of(self._rewritten(copy.text, most=_TASKS_KEPT))
            _, answer = await self._client.call("replace", copy.text, path=path, content=text, version=copy.version)
            if answer:
                self._copies[path] = Copy(answer["version"], text)

    async def _merge(self, path):
        if copy := await self._copy_of(path):
            text = tasks.text_of(self._rewritten(copy.text))
            await self._client.call("merge", copy.text, path=path, content=text, version=copy.version, merge=True)

    async def _append(self, path):
        await self._client.call("append", path=path, content=self._two_new_tasks(), append=True)

    async def _edit(self, path):
        if edit := await self._an_edit(path):
            await self._client.call("edit", **edit)

    async def _edits(self, path):
        """Edits of two files, in any mounts. The last works on what the first made."""
        first = await self._an_edit(path)
        second = await self._an_edit(self._random.choice([other for other in self._present if other != path] or PATHS))
        if first and second and first["path"] != second["path"]:
            ((title, task),) = tasks.parse(first["new"]).items()
            more = first | {"old": first["new"], "new": tasks.text_of({title: task} | self._new_task())}
            await self._client.call("edits", path=path, edits=[first, second, more])

    async def _an_edit(self, path):
        if (copy := await self._copy_of(path)) and len(found := tasks.parse(copy.text)) > 1:
            title, task = self._random.choice(list(found.items()))
            new = self._random.choice([{title: self._changed(task)}, self._new_task()])
            return {"path": path, "old": tasks.text_of({title: task}), "new": tasks.text_of(new)}
        return None

    async def _move(self, path):
        await self._list(path)
        path, to = self._random.choice(self._present or PATHS), self._free_path()
        if self._random.random() < 0.4:
            path, to = path.rpartition("/")[0], to.rpartition("/")[0]
        if to != path:
            await self._client.call("move", path=path, to=to)

    async def _delete(self, path):
        if copy := await self._copy_of(path):
            await self._client.call("delete", copy.text, path=path, version=copy.version)

    async def _undo(self, _):
        if changes := [call.change for call in self._client.calls[-30:] if call.change]:
            await self._client.call("undo", change=self._random.choice(changes))

    async def _copy_of(self, path):
        """The file as just read or, now and then, as it was when this client last saw it."""
        if path not in self._copies or self._random.random() < 0.7:
            await self.read(path)
        return self._copies.get(path)

    def _free_path(self):
        return self._random.choice([path for path in PATHS if path not in self._present] or PATHS)

    def _rewritten(self, text, most=None):
        """The tasks of a text, or its last few, with a new one among them. Another is changed or gone."""
        found = list(tasks.parse(text).items())
        if most:
            found = found[-most:]
        if len(found) > 1:
            index = self._random.randrange(len(found))
            title, task = found[index]
            found[index : index + 1] = self._random.choice([[], [(title, self._changed(task))]])
        index = self._random.randint(0, len(found))
        return dict(found[:index]) | self._new_task() | dict(found[index:])

    def _changed(self, task):
        field = self._random.choice(list(task))
        return task | {field: self._random.choice([value for value in tasks.FIELDS[field] if value != task[field]])}

    def _two_new_tasks(self):
        """With only one task in a file, no text could tell a new task in its place from a new title for it."""
        return tasks.text_of(self._new_task() | self._new_task())

    def _new_task(self):
        """A task for the next call. Its title is like no other in the run."""
        title = f"{self._client.next_tag} {self._random.randbytes(self._random.randint(4, 30)).hex()}"
        return {title: {"status": "todo", "size": self._random.choice(tasks.FIELDS["size"])}}
