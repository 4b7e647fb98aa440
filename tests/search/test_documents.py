"""PDFs and notebooks. Each extraction is a process, so a test holds few documents."""

import asyncio
import io
import json
import zlib

import pypdf
import pytest

from agentshelf.search.documents import extract, process, reader
from agentshelf.search.index import indexer as indexing
from agentshelf.storage.trees.folder import tree
from tests.effort import slow


def pdf_of(*streams, deflated=False):
    """A PDF with a page for each stream of drawing commands. Unless it is deflated, it is all ASCII."""
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(len(streams)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(streams)}>>".encode()]
    objects.append(b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>")
    for stream in streams:
        stream = zlib.compress(stream, 1) if deflated else stream
        page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>"
        objects.append(page % (len(objects) + 2))
        how = b"/Filter/FlateDecode" if deflated else b""
        objects.append(b"<</Length %d%s>>stream\n%s\nendstream" % (len(stream), how, stream))
    data, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return data + table + b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(data))


def saying(text):
    return f"BT /F 9 Tf ({text}) Tj ET".encode()


def encrypted(data, password):
    writer, output = pypdf.PdfWriter(clone_from=io.BytesIO(data)), io.BytesIO()
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(output)
    return output.getvalue()


MANUAL = pdf_of(saying("Bleed the radiators"), saying("The boiler code is zebra7731"), deflated=True)
OUTPUTS = [{"data": {"image/png": "QUJD" * 999, "text/plain": ["<Figure>"]}}, {"text": "\x1b[1m12 mm\r\n"}]
NOTEBOOK = json.dumps({"cells": [{"source": ["# Zo\u00eb's\n", "gauge"]}, {"source": "plot()", "outputs": OUTPUTS}]})


@pytest.fixture
def extractions(monkeypatch):
    """The kind of each extraction that is made."""
    made, text_from = [], process.text_from

    async def counted(kind, data):
        made.append(kind)
        return await text_from(kind, data)

    monkeypatch.setattr(process, "text_from", counted)
    return made


def test_a_notebook_gives_its_cells_and_their_outputs_as_text():
    expected = "[Cell 1]\n# Zo\u00eb's\ngauge\n\n[Cell 2]\nplot()\n[Output]\n<Figure>\n[Output]\n12 mm\n\n"
    for codec in ("utf-8", "utf-8-sig", "utf-16"):
        assert "".join(extract.notebook_cells(NOTEBOOK.encode(codec))) == expected
    old = b'{"worksheets": [{"cells": [{"input": ["a\\ud800"], "outputs": [{"ename": "E", "evalue": "v"}]}]}]}'
    assert list(extract.notebook_cells(old)) == ["[Cell 1]\na\n[Output]\nE: v\n\n"]
    for damaged in (b"", b"[]", b"{}", b"[" * 100_000, b'{"cells": [1]}', b'{"cells": [{"source": [1]}]}', b"\xff"):
        with pytest.raises(extract.UnreadableError, match="damaged"):
            list(extract.notebook_cells(damaged))


def test_words_that_are_set_closely_and_with_no_spaces_stay_apart():
    assert list(extract.pdf_pages(pdf_of(b"BT /F 9 Tf [(W)80(ords)-125(apart)] TJ ET"))) == [
        "[Page 1]\nWords apart\n\n"
    ]


def test_a_pdf_that_gives_no_text_says_why():
    assert next(extract.pdf_pages(encrypted(MANUAL, ""))) == "[Page 1]\nBleed the radiators\n\n"
    cases = {MANUAL[:200]: "damaged", b"": "damaged", encrypted(MANUAL, "pw"): "encrypted", pdf_of(b"0 0 m"): "a scan"}
    for data, problem in cases.items():
        with pytest.raises(extract.UnreadableError, match=problem):
            list(extract.pdf_pages(data))


@slow
@pytest.mark.parametrize(
    ("limit", "value", "stream", "problem"),
    [
        ("PAGE_SECONDS", 2, saying("a") * 1_000_000, extract.TOO_SLOW),
        ("MEMORY_BYTES", 100 * 2**20, b" " * 70_000_000, extract.TOO_LARGE),
        ("TEXT_BYTES", 100, saying("a" * 100), extract.TOO_LONG),
    ],
    ids=["time", "memory", "length"],
)
async def test_a_pdf_that_swells_is_stopped_and_its_first_pages_are_kept(monkeypatch, limit, value, stream, problem):
    monkeypatch.setattr(process, limit, value)
    found = await process.text_from("pdf", pdf_of(saying("Start"), stream, deflated=True))
    assert found == (b"[Page 1]\nStart\n", f"in part, as {problem}")


@pytest.mark.both_stores
async def test_a_pdf_is_extracted_once_for_every_tool_and_process_and_forget_erases_its_text(shelf, extractions):
    await shelf.put({"docs/Manual.pdf": MANUAL, "n.ipynb": NOTEBOOK})
    ann, other = await shelf.agent(), await shelf.agent()
    found, read = await asyncio.gather(ann.ok("recall", query="boiler code"), other.read("docs/manual.pdf"))
    assert (found["count"], found.rows[0].partition(":")[0], "zebra7731" in found.body) == (1, "docs/Manual.pdf", True)
    assert read.column(1) == ["[Page 1]", "Bleed the radiators", "", "[Page 2]", "The boiler code is zebra7731"]
    assert "version" not in read.head
    assert await ann.code("edit_file", path="docs/manual.pdf", old="Bleed", new="x") == "not_text"
    await ann.move("docs/Manual.pdf", "m.pdf")
    assert await ann.grep("zebra|Zo\u00eb") == ["m.pdf:5:The boiler code is zebra7731", "n.ipynb:2:# Zo\u00eb's"]
    assert await ann.grep("QUJD") == []
    assert await shelf.bytes_of("m.pdf") == MANUAL
    assert extractions == ["pdf"]
    assert shelf.traces("zebra7731")
    await (await shelf.library()).forget("m.pdf", agent="ann")
    assert shelf.traces("zebra7731") == []


@pytest.mark.both_stores
async def test_a_document_without_text_is_named_also_where_the_index_would_rule_it_out(shelf, monkeypatch):
    monkeypatch.setattr(indexing, "SMALL_TREE_FILES", 0)
    shelf.configure("policy: {deny: read_file(secret.ipynb)}")
    await shelf.put({"bad.ipynb": "{", "secret.ipynb": "{", "good.ipynb": NOTEBOOK})
    assert await (await shelf.view()).indexer.index_changes("trigrams", "agents/ann", float("inf"))
    ann = await shelf.agent()
    for answer in (await ann.ok("search_files", pattern="Zo\u00eb's"), await ann.ok("recall", query="gauge")):
        assert answer["count"] == 1
        assert "Passed over: bad.ipynb (it is damaged)." in answer["notes"]
        assert "not the JSON" in answer.notes
    assert await ann.lines("bad.ipynb") == ["{"]


async def test_a_real_folders_documents_may_be_large_and_a_call_does_not_wait_for_ever(shelf, monkeypatch, extractions):
    monkeypatch.setattr(tree, "DOCUMENT_BYTES", 20_000)
    monkeypatch.setattr(reader, "WAIT_SECONDS", 0)
    files = {"a.pdf": pdf_of(saying("The boiler") + b" " * 3000), "huge.pdf": b" " * 20_001, "n.ipynb": NOTEBOOK}
    top = shelf.folder("vault", files | {"note.md": "A boiler"})
    shelf.configure(f"limits: {{file_bytes: 2000}}\nworkspace: {{folder: {json.dumps(str(top))}}}")
    ann = await shelf.agent()
    hurried = await ann.ok("search_files", pattern="boiler")
    assert hurried.rows == ["note.md:1:A boiler"]
    assert "a.pdf (it is still being read" in hurried.notes
    monkeypatch.setattr(reader, "WAIT_SECONDS", 60)
    found = await ann.ok("recall", query="boiler")
    assert (found["count"], found["notes"]) == (2, ["Passed over: huge.pdf (over the limit on size)."])
    assert await ann.lines("a.pdf") == ["[Page 1]", "The boiler"]
    assert "version" not in (await ann.read("n.ipynb")).head
    assert "the most for a document" in (await ann.call("read_file", path="huge.pdf")).error["message"]
    assert await ann.code("delete_file", path="a.pdf") == "too_large"
    assert extractions == ["pdf"]


async def test_a_pdf_that_is_forgotten_while_it_is_being_read_leaves_no_text(shelf, monkeypatch):
    async def forgotten_meanwhile(kind, data):
        await (await shelf.library()).forget("m.pdf", agent="ann")
        return process.DocumentText(b"zebra7731\n")

    monkeypatch.setattr(process, "text_from", forgotten_meanwhile)
    await shelf.put({"m.pdf": MANUAL})
    assert await (await shelf.agent()).grep("zebra") == []
    assert shelf.traces("zebra7731") == []


async def test_without_the_extra_a_pdf_gets_a_note_and_is_found_once_it_is_installed(shelf, monkeypatch):
    await shelf.put({"m.pdf": pdf_of(saying("The boiler"))})
    ann = await shelf.agent()
    with monkeypatch.context() as without:
        without.setattr(reader, "find_spec", lambda name: None)
        reader.can_read_pdfs.cache_clear()
        calls = {"read_file": {"path": "m.pdf"}, "search_files": {"pattern": "boiler"}, "recall": {"query": "boiler"}}
        answers = [await ann.ok(tool, **arguments) for tool, arguments in calls.items()]
    reader.can_read_pdfs.cache_clear()
    assert [(answer.rows, "extra `documents`" in answer.notes) for answer in answers] == [([], True)] * 3
    assert (await ann.ok("recall", query="boiler"))["count"] == 1


@pytest.mark.both_stores
async def test_recall_finds_the_notes_that_came_after_a_pdf_which_is_still_being_read(shelf, monkeypatch):
    may_end = asyncio.Event()

    async def held_up(kind, data):
        await may_end.wait()
        return process.DocumentText(b"The boiler\n")

    async def recalled():
        answer = await ann.ok("recall", query="boiler")
        return sorted(row.partition(":")[0] for row in answer.rows if not row.startswith(" "))

    monkeypatch.setattr(process, "text_from", held_up)
    monkeypatch.setattr(reader, "WAIT_SECONDS", 0)
    monkeypatch.setattr(indexing, "BATCH_FILES", 2)
    ann = await shelf.agent()
    await shelf.put({"m.pdf": MANUAL})
    await shelf.put(dict.fromkeys(["a.md", "b.md", "c.md"], "A boiler"))
    assert await recalled() == ["a.md", "b.md", "c.md"]
    await ann.move("a.md", "d.md")
    await ann.edit("b.md", "boiler", "kettle")
    assert await recalled() == ["c.md", "d.md"]
    may_end.set()
    monkeypatch.setattr(reader, "WAIT_SECONDS", 60)
    assert await recalled() == ["c.md", "d.md", "m.pdf"]
    assert await (await shelf.view()).indexer.check(["agents/ann"]) == []


async def test_a_pdf_can_be_replaced_by_the_advice_that_a_write_gets(shelf):
    await shelf.put({"m.pdf": MANUAL})
    ann, other = await shelf.agent(), pdf_of(saying("New"))
    refused = await ann.call("write_file", path="m.pdf", content=other.decode())
    assert refused.code == "exists"
    assert "delete this file first" in refused.error["message"]
    await ann.ok("delete_file", path="m.pdf")
    await ann.write("m.pdf", other.decode())
    assert await shelf.bytes_of("m.pdf") == other
