"""Recall by meaning, with the real model. `scripts/test-model` downloads it."""

import asyncio
import json
import os
import select
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from agentshelf.access.rights import Access
from agentshelf.config import models
from agentshelf.context import briefing
from agentshelf.search.meaning import damage, embedder, loading, question
from agentshelf.search.meaning.fusion import trust_in_words
from agentshelf.search.meaning.pieces import pieces_of
from agentshelf.search.meaning.vectors import VectorStore
from tests.rig import COMMAND, FIND, do_without

MODEL = Path(__file__).parents[2] / ".venv" / "models" / models.DEFAULT_MODEL
LEAVE = "# Team\n- The printer on floor two jams a lot\n- Priya is on leave until the 9th\n- Lunch is served at noon\n"
NOTES = {
    "team.md": LEAVE,
    "garden.md": "Tomatoes need water twice a week.\n",
    "db.md": "Raised the pgbouncer pool to 80 connections.\n",
}
AWAY = "who is away for vacation"
SECRET = "The vault opens with the word marzipan."
load_once = cache(loading._load)


@pytest.fixture(scope="session")
def model():
    if not models.has_extra() or not MODEL.exists():
        do_without("The sentence model is not there. Run scripts/test-model.")
    return load_once(models.ModelPlace(MODEL))


@pytest.fixture
def embedded(model, shelf, monkeypatch):
    """Gives the shelf the model. Holds each text that is embedded in this process."""
    texts, embed = [], model.embed_piece

    def embed_and_note(text):
        texts.append(text)
        return embed(text)

    monkeypatch.setattr(model, "embed_piece", embed_and_note)
    monkeypatch.setattr(loading, "_load", load_once)
    monkeypatch.setattr(embedder, "LOOK_SECONDS", 3600)
    monkeypatch.setattr(question, "WAIT_SECONDS", 60)
    configure(shelf)
    return texts


def configure(shelf, more="", model=MODEL):
    shelf.configure(f"recall: {{model: {json.dumps(str(model))}}}\n{more}")


async def workspace_with(shelf, files, agent="ann"):
    workspace = (await shelf.library()).workspace(agent)
    for path, text in files.items():
        await workspace.write_file(path, text)
    return workspace


async def recalled(workspace, query, **more):
    return [passage.path for passage in (await workspace.recall(query, **more)).passages]


def files_holding(shelf, vector):
    """The names of the store's files that hold a part of a vector."""
    folder = shelf.store.parent
    if shelf.url:
        shelf.cluster.sql("ANALYZE; CHECKPOINT", shelf.url)
        oid = shelf.cluster.sql("SELECT oid FROM pg_database WHERE datname = current_database()", shelf.url)
        folder = shelf.cluster.data / "base" / oid
    script = FIND.replace("sys.argv[2].encode(),", "bytes.fromhex(sys.argv[2]),")
    command = [sys.executable, "-c", script, folder, vector[100:132].hex()]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_the_items_of_a_list_are_pieces_of_their_own():
    text = "# Plan\r\n- [ ] buy a new\r\n  garden hose\r\n2. Call the plumber today\r\n- ok\r\n"
    assert [(piece.line, piece.text) for piece in pieces_of(text.encode("utf-16"))] == [
        (-1, "# Plan - [ ] buy a new garden hose 2. Call the plumber today - ok"),
        (1, "buy a new garden hose"),
        (3, "Call the plumber today"),
    ]


@pytest.mark.parametrize("kind", ["tree", "folder", "postgres"])
async def test_a_note_is_found_in_other_words(shelf, embedded):
    ann = await shelf.agent("ann")
    for path, text in NOTES.items():
        await ann.write(path, text)
    assert "meaning" in (await ann.tools())["recall"].description
    answer = await ann.ok("recall", query=AWAY)
    assert answer.rows[0].startswith("team.md:1-4")
    assert "pending" not in answer.head
    await ann.ok("delete_file", path="team.md")
    assert "team.md" not in (await ann.ok("recall", query=AWAY)).body


@pytest.mark.parametrize("most_changed", [0, 500])
async def test_meaning_follows_changes_whether_or_not_its_table_is_made_anew(
    shelf, embedded, monkeypatch, most_changed
):
    monkeypatch.setattr("agentshelf.search.meaning.nearest._MOST_CHANGED_FILES", most_changed)
    workspace = await workspace_with(shelf, NOTES)
    assert await recalled(workspace, AWAY) == ["team.md"]
    await workspace.edit_file("team.md", LEAVE, "Oil the bicycle's chain.\n")
    await workspace.edit_file("db.md", NOTES["db.md"], LEAVE)
    assert await recalled(workspace, AWAY) == ["db.md"]
    await workspace.move_file("db.md", "people.md")
    assert await recalled(workspace, AWAY) == ["people.md"]


async def test_the_best_line_is_the_one_that_means_it(shelf, embedded):
    ann = await workspace_with(shelf, NOTES)
    assert (await ann.recall(AWAY)).passages[0].line == 3


async def test_what_was_never_written_gets_nothing_or_a_warning(shelf, embedded):
    ann = await workspace_with(shelf, NOTES)
    for query in ("the capital of Mongolia", "how do I prune a rose bush"):
        assert "never have been written" in " ".join((await ann.recall(query)).notes)
    assert not (await ann.recall("pgbouncer")).notes
    assert not (await ann.recall("how often to irrigate the tomato plants")).notes


async def test_a_question_in_a_script_that_the_model_cannot_read_goes_by_words(shelf, embedded):
    notes = {"ru.md": "Мы купили новые книги для школьной библиотеки.", "th.md": "ประชุมที่กรุงเทพวันจันทร์"}
    ann = await workspace_with(shelf, NOTES | notes)
    for query in ("который час", "天气怎么样"):
        found = await ann.recall(query)
        assert not found.passages
        assert "goes by words" in found.notes[0]
    assert await recalled(ann, "книга") == ["ru.md"]
    assert (await recalled(ann, f"{AWAY}, Zoë or Юля?"))[0] == "team.md"


async def test_a_guess_gets_a_note_only_where_it_found_the_best_passage(shelf, embedded):
    ann = await workspace_with(shelf, NOTES | {"lift.md": "Lift\nSay who can vaccinate\nSprinkler"})
    by_meaning = await ann.recall("Priya on leave, vaccinaet")
    assert ([passage.path for passage in by_meaning.passages][:2], by_meaning.notes) == (["team.md", "lift.md"], ())
    misspelt = await ann.recall("sprinkelr")
    assert (misspelt.passages[0].line, len(misspelt.notes)) == (3, 1)
    assert misspelt.notes[0].endswith("were tried: sprinkler.")


async def test_a_hook_never_loads_the_model(shelf, embedded):
    ann = await workspace_with(shelf, NOTES)
    told = await briefing.brief(ann._view, "the printer", None, None)
    assert "jams a lot" in told.text
    assert ann._view.indexer.embedder.loader.model is None
    assert "Priya" in str(await ann.get_context(topic=AWAY))


async def test_a_recall_ends_the_pause_that_embedding_makes_for_other_calls(shelf, embedded, monkeypatch):
    ann = await workspace_with(shelf, NOTES)
    paused = asyncio.Event()

    async def never_idle():
        paused.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(ann._view.indexer.embedder, "_until_idle", never_idle)
    monkeypatch.setattr(question, "WAIT_SECONDS", 10)
    ann._view.indexer.embedder._wanted.set()
    await paused.wait()
    assert await recalled(ann, AWAY) == ["team.md"]


async def test_stored_vectors_are_used_while_the_background_task_is_busy(shelf, embedded, monkeypatch):
    await (await workspace_with(shelf, NOTES)).recall(AWAY)
    restarted = await workspace_with(shelf, {})
    busy = restarted._view.indexer.embedder
    monkeypatch.setattr(busy, "_work_once", asyncio.Event().wait)
    monkeypatch.setattr(question, "WAIT_SECONDS", 10)
    await busy.loader.load()
    found = await restarted.recall(AWAY)
    assert (found.pending, found.passages[0].path) == (None, "team.md")


async def test_the_own_tree_does_not_wait_for_a_folder_to_be_looked_through(shelf, embedded, monkeypatch):
    monkeypatch.setattr("agentshelf.access.meaning._scan", lambda *arguments: asyncio.Event().wait())
    monkeypatch.setattr(question, "WAIT_SECONDS", 10)
    configure(shelf, f"workspace: {{shared: {{big: {{folder: {json.dumps(str(shelf.folder('big', {})))}}}}}}}")
    assert await recalled(await workspace_with(shelf, NOTES), AWAY) == ["team.md"]


@pytest.mark.parametrize("kind", ["tree", "folder"])
async def test_the_policy_the_glob_and_since_hold(shelf, embedded, monkeypatch):
    await shelf.put({"hr/team.md": LEAVE})
    configure(shelf, "policy: {deny: [read_file(hr)]}")
    ann = await workspace_with(shelf, {"a/trip.md": "Bo is on holiday in Crete.\n"})
    later = await ann.write_file("b/trip.md", "Cy took two weeks off work.\n")
    assert set(await recalled(ann, AWAY)) == {"a/trip.md", "b/trip.md"}
    assert (await ann.recall(AWAY)).pending is None
    assert not any("Priya" in text for text in embedded)
    # Now the same process has the vectors of the file that Ann may not read.
    owner = ann._view.indexer.embedder
    assert "hr/team.md" in await recalled(type(ann)(as_owner(ann._view)), AWAY)
    assert "hr/team.md" in (await owner.coverage(ann._view.access.agent.own.tree)).covered
    assert set(await recalled(ann, AWAY)) == {"a/trip.md", "b/trip.md"}
    assert await recalled(ann, AWAY, glob="a/**") == ["a/trip.md"]
    assert await recalled(ann, AWAY, since=later.change - 1) == ["b/trip.md"]


def as_owner(view):
    return replace(view, access=Access.of_owner(view.access.agent))


@pytest.mark.both_stores
async def test_no_text_is_embedded_twice(shelf, embedded):
    ann, twin = await workspace_with(shelf, NOTES), await workspace_with(shelf, {})
    await asyncio.gather(ann.recall(AWAY), twin.recall(AWAY))
    await ann.move_file("team.md", "old/people.md")
    await ann.write_file("old/people.md", "- The lift is out of order\n", append=True)
    restarted = await workspace_with(shelf, {})
    assert (await recalled(restarted, AWAY))[0] == "old/people.md"
    assert "The lift is out of order" in embedded
    assert len(embedded) == len(set(embedded)) == 8


async def test_files_that_wait_are_counted_and_found_by_words(shelf, embedded, model, monkeypatch):
    ann = await workspace_with(shelf, NOTES)
    await ann.recall(AWAY)
    go_on, embed = threading.Event(), model.embed_piece
    monkeypatch.setattr(model, "embed_piece", lambda text: go_on.wait(60) and embed(text))
    monkeypatch.setattr(question, "WAIT_SECONDS", 0.1)
    try:
        await ann.write_file("new.md", "Zed waters the ferns.\n")
        await ann.recall("ferns")
        await ann.write_file("newer.md", "Writes go on while the model works.\n")
        found = await ann.recall("who waters the ferns")
    finally:
        go_on.set()
    assert (found.pending, found.passages[0].path) == (2, "new.md")
    assert "2 files can be found only by words" in found.notes[0]


async def test_a_server_embeds_unasked_its_own_and_newest_files_first(shelf, embedded, monkeypatch):
    monkeypatch.setattr(embedder, "_BATCH_FILES", 1)
    configure(shelf, "workspace: {shared: {team: acme}}")
    await shelf.put({"a.md": "older note", "b.md": "newer note", "shared/team/c.md": "shared note"})
    monkeypatch.setattr(embedder, "LOOK_SECONDS", 0.01)
    await workspace_with(shelf, {})
    async with asyncio.timeout(60):
        while len(embedded) < 3:
            await asyncio.sleep(0.02)
    assert embedded == ["newer note", "older note", "shared note"]


@pytest.mark.parametrize(
    ("kind", "way"), [("tree", "path"), ("tree", "text"), ("tree", "prune"), ("folder", "path"), ("postgres", "text")]
)
async def test_erasing_reaches_the_vectors_and_keeps_the_others(shelf, embedded, model, kind, way):
    vector = model.embed_piece(SECRET)
    library = await shelf.library()
    ann = await workspace_with(shelf, NOTES | {"vault.md": SECRET})
    await ann.recall(AWAY)
    assert files_holding(shelf, vector)
    embedded.clear()
    if way == "path":
        await library.forget("vault.md", agent="ann")
    elif way == "text":
        await library.forget_text("marzipan")
    else:
        await ann.delete_file("vault.md")
        await library.prune(datetime.now(UTC))
    assert (await recalled(ann, AWAY))[0] == "team.md"
    assert not files_holding(shelf, vector)
    if kind != "folder":
        assert not any("Priya" in text for text in embedded)


async def test_erasing_an_agent_reaches_its_vectors_and_keeps_those_of_others(shelf, embedded, model):
    library = await shelf.library()
    ann, bob = await workspace_with(shelf, {"vault.md": SECRET}), await workspace_with(shelf, NOTES, "bob")
    assert (await recalled(ann, "vault"), (await recalled(bob, AWAY))[0]) == (["vault.md"], "team.md")
    vector = model.embed_piece(SECRET)
    assert files_holding(shelf, vector)
    await library.erase_agent("ann")
    embedded.clear()
    assert not files_holding(shelf, vector)
    assert ((await recalled(bob, AWAY))[0], embedded) == ("team.md", [])


async def test_an_idle_server_looks_at_no_tree_until_the_store_changes(shelf, embedded, monkeypatch):
    monkeypatch.setattr(embedder, "LOOK_SECONDS", 0.01)
    library, looks = await shelf.library(), []
    work_once = library._indexer.embedder._work_once

    async def work_and_note():
        looks.append(await work_once())
        return looks[-1]

    monkeypatch.setattr(library._indexer.embedder, "_work_once", work_and_note)
    ann = library.workspace("ann")
    async with asyncio.timeout(60):
        while not looks:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        assert looks == [False]
        await ann.write_file("a.md", "a new note")
        while not embedded:
            await asyncio.sleep(0.01)


async def test_text_that_was_read_before_an_erasure_gets_no_vector(shelf, embedded, monkeypatch):
    library, loop, split = await shelf.library(), asyncio.get_running_loop(), embedder.pieces_of

    def split_while_it_is_erased(data):
        asyncio.run_coroutine_threadsafe(library.forget("vault.md", agent="ann"), loop).result()
        return split(data)

    monkeypatch.setattr(embedder, "pieces_of", split_while_it_is_erased)
    ann = await workspace_with(shelf, {"vault.md": SECRET})
    assert await recalled(ann, "vault") == []
    assert embedded == []


async def test_an_erasure_that_died_is_finished_by_the_next_embedding(shelf, embedded, model, monkeypatch):
    ann = await workspace_with(shelf, {"vault.md": SECRET})
    await ann.recall(AWAY)
    monkeypatch.setattr(VectorStore, "erase", lambda self: asyncio.sleep(0))
    await (await shelf.library()).forget("vault.md", agent="ann")
    assert files_holding(shelf, model.embed_piece(SECRET))
    await ann.write_file("team.md", LEAVE)
    await ann.recall(AWAY)
    assert not files_holding(shelf, model.embed_piece(SECRET))


@pytest.mark.parametrize("left", [b"", b"rubbish" * 999])
async def test_lost_or_damaged_vectors_are_made_again(shelf, embedded, left):
    ann = await workspace_with(shelf, NOTES)
    await ann.recall(AWAY)
    Path(f"{shelf.store}-meaning-index").write_bytes(left)
    meanwhile = await ann.recall("pgbouncer")
    assert (meanwhile.pending, meanwhile.passages[0].path) == (3, "db.md")
    assert (await recalled(ann, AWAY))[0] == "team.md"


@pytest.mark.parametrize("fault", ["none", "missing", "damaged"])
async def test_with_no_usable_model_recall_goes_by_words_and_check_says_why(shelf, embedded, fault):
    folder = shelf.folder("model", {"tokenizer.json": "{", "onnx/model.onnx": "rubbish"} if fault == "damaged" else {})
    configure(shelf, model="none" if fault == "none" else folder)
    ann = await shelf.agent("ann")
    assert "meaning" not in (await ann.tools())["recall"].description
    await ann.write("team.md", LEAVE)
    assert "team.md" in (await ann.ok("recall", query="printer")).body
    answer = await ann.ok("recall", query=AWAY)
    assert "pending" not in answer.head
    assert "goes by words" in answer.notes
    why = {"none": "set to `none`", "missing": "There is no model in", "damaged": "cannot be used"}[fault]
    assert why in shelf.run("check").out


async def test_damage_that_shows_only_in_loading_is_told_from_then_on(shelf, embedded):
    # One field, with the number 1 and the value 8: the version of the format, and no network.
    configure(shelf, model=shelf.folder("model", {"tokenizer.json": "{}", "onnx/model.onnx": "\x08\x08"}))
    ann = await shelf.agent("ann")
    await ann.write("team.md", LEAVE)
    assert "goes by words" in (await ann.ok("recall", query=AWAY)).notes
    assert "meaning" not in (await ann.tools())["recall"].description
    assert "cannot be used" in shelf.run("check").out


def test_a_file_that_is_cut_short_or_of_another_kind_is_seen_without_loading(model, tmp_path):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:afdb\nsize 22972370\n"
    for name, looks_right in zip(models.DEFAULT_HASHES, (damage.looks_like_onnx, damage.looks_like_json), strict=True):
        assert looks_right(MODEL / name)
        whole = (MODEL / name).read_bytes()
        for data in (b"", whole[:1], whole[:100_000], bytes(5000), b"\xff" * 99, pointer, b"<html>Sign in</html>"):
            (tmp_path / "file").write_bytes(data)
            assert not looks_right(tmp_path / "file"), (name, data[:20])


def test_a_model_is_pooled_by_its_own_settings(model, tmp_path):
    import numpy as np

    shutil.copytree(MODEL, tmp_path, dirs_exist_ok=True)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / models.POOLING_FILE).write_text('{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}')
    by_first_token = type(model)(models.ModelPlace(tmp_path))
    # [CLS] hello [SEP], in BERT's vocabulary.
    ids = np.array([[101, 7592, 102]])
    given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    tokens = model._session.run(None, given)[0][0]
    for pooled, wanted in ((by_first_token, tokens[0]), (model, tokens.sum(axis=0))):
        assert np.allclose(pooled.embed_question("hello"), wanted / np.linalg.norm(wanted), atol=1e-5)
    assert by_first_token.name != model.name
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_start_and_a_write_import_none_of_the_extra(scratch, model):
    scratch.env |= {models.VARIABLE: str(MODEL), "PYTHONPROFILEIMPORTTIME": "1"}
    imported = scratch.run("write", "a.md", stdin=b"A note.").err
    assert "agentshelf.search.meaning.embedder" in imported
    assert not any(name in imported for name in ("numpy", "onnxruntime", "tokenizers", "huggingface"))


class Hub(BaseHTTPRequestHandler):
    """Serves the model's files as the hub does, with the server's `fault`."""

    def do_HEAD(self):
        name = self.path.partition(f"{models.DEFAULT_REVISION}/")[2]
        if self.path.startswith("/api/models/acme/other"):
            files = [{"rfilename": file} for file in (*models.DEFAULT_HASHES, models.POOLING_FILE, "model.safetensors")]
            data = json.dumps({"id": "acme/other", "sha": models.DEFAULT_REVISION, "siblings": files}).encode()
        elif name == models.POOLING_FILE:
            data = b'{"pooling_mode_mean_tokens": true}'
        else:
            data = (MODEL / name).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", models.DEFAULT_REVISION)
        self.send_header("ETag", f'"{len(data)}"')
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        if self.server.fault == "gone":
            self.send_error(403)
            return
        data = self.do_HEAD()
        if self.server.fault == "cut off":
            data, self.server.fault = data[: len(data) // 2], "gone"
        elif self.server.fault == "changed":
            data = data[::-1]
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(scratch, model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        scratch.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_DISABLE_XET": "1"}
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", ["cut off", "changed", "offline"])
def test_a_download_that_fails_leaves_nothing_and_says_what_to_do(scratch, hub, fault):
    hub.fault = fault
    if fault == "offline":
        scratch.env["HF_HUB_OFFLINE"] = "1"
    assert "ry again" in scratch.run("model", "download", status=1, process=True).err
    left = [file.name for file in (scratch.home / "data" / "models" / "Xenova").iterdir()]
    assert left in ([], [".all-MiniLM-L6-v2.lock"])


def test_the_model_is_used_once_it_is_downloaded(scratch, hub, embedded):
    hub.fault = None
    scratch.configure("")
    assert "There is no model in" in scratch.run("check").out
    assert "run `agentshelf model download`" in scratch.run("init").err
    assert "Downloaded" in scratch.run("model", "download", process=True).out
    assert "model download" not in scratch.run("init").err
    scratch.run("write", "team.md", stdin=LEAVE.encode())
    assert scratch.run("recall", AWAY).out.startswith("team.md")
    assert "by words and by meaning" in scratch.run("check").out
    scratch.env[models.VARIABLE] = "none"
    assert scratch.run("recall", AWAY).out == ""


def test_another_model_is_downloaded_by_its_name_and_outlives_a_download_that_fails(scratch, hub, embedded):
    hub.fault = None
    scratch.configure("recall: {model: acme/other}")
    scratch.run("model", "download", process=True)
    hub.fault = "gone"
    assert "ry again" in scratch.run("model", "download", status=1, process=True).err
    folder = scratch.home / "data" / "models" / "acme" / "other"
    files = {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}
    assert files == {"onnx/model_quantized.onnx", "tokenizer.json", "1_Pooling/config.json"}
    scratch.run("write", "team.md", stdin=LEAVE.encode())
    assert scratch.run("recall", AWAY).out.startswith("team.md")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals of this kind.")
def test_on_a_terminal_init_offers_the_download(scratch, hub):
    import termios

    hub.fault = None
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    try:
        os.write(ours, b"y\n")
        streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": theirs}
        with subprocess.Popen([*COMMAND, "init"], env=scratch.env, **streams) as command:
            shown = b""
            while command.poll() is None:
                if select.select([ours], [], [], 0.05)[0]:
                    shown += os.read(ours, 65536)
    finally:
        os.close(ours)
        os.close(theirs)
    assert b"(23 MB) from Hugging Face" in shown
    assert b"%|" in shown
    assert models.place_of(models.DEFAULT_MODEL, scratch.home / "data" / "models").is_there


def test_words_count_for_less_where_the_best_passage_has_few_of_them():
    weights = {"vacation": 9.0, "away": 7.0}
    assert [trust_in_words(score, weights) for score in (4.0, 16.0, 30.0)] == [0.5, 1.0, 1.0]


async def test_a_notebook_is_recalled_by_the_meaning_of_its_cells(shelf, embedded):
    notebook = json.dumps({"cells": [{"source": LEAVE, "outputs": [{"data": {"image/png": "QUJD"}}]}]})
    workspace = await workspace_with(shelf, {"team.ipynb": notebook, "garden.md": NOTES["garden.md"]})
    best = (await workspace.recall(AWAY)).passages[0]
    assert (best.path, best.line) == ("team.ipynb", 4)
    assert "QUJD" not in " ".join(embedded)
