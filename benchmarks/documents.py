"""Recall lines of real PDFs, and count how often their text is extracted.

    .venv/bin/python benchmarks/documents.py FOLDER

It takes the *.pdf and *.pdf.gz under FOLDER, as Debian's documentation packages ship them. The lines to ask for come
from Poppler's pdftotext, and not from our own extraction. It fails if any PDF is extracted more than once.
"""

import asyncio
import gzip
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agentshelf import open_shelf
from agentshelf.search.documents import process

QUESTIONS = 30
extractions = []


def count_extractions():
    text_from = process.text_from

    async def counted(kind, data):
        extractions.append(kind)
        return await text_from(kind, data)

    process.text_from = counted


def questions_on(pdf):
    text = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, check=True).stdout.decode()
    lines = sorted({line for line in text.split("\n") if re.fullmatch(r"(?:[A-Za-z,.]+ ){9,}[a-z.]+", line)})
    return random.Random(1).sample(lines, min(QUESTIONS, len(lines)))


def letters(text):
    return re.sub("[^a-z]", "", text.lower())


async def main(source, scratch):
    folder = scratch / "pdfs"
    folder.mkdir()
    for file in [*source.rglob("*.pdf"), *source.rglob("*.pdf.gz")]:
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (folder / file.name.removesuffix(".gz")).write_bytes(data)
    questions = [(pdf.name, line) for pdf in sorted(folder.iterdir()) for line in questions_on(pdf)]
    config = {"agents": {"disk": {"workspace": {"folder": str(folder)}}, "stored": {}}}
    count_extractions()
    for agent in ("disk", "stored"):
        async with open_shelf(store=scratch / "shelf.db", config=config) as shelf:
            if agent == "stored":
                await shelf.import_files(folder, agent=agent)
            workspace, start, before = shelf.workspace(agent), time.perf_counter(), os.times()
            while any("still being" in note for note in (await workspace.recall("first")).notes):
                pass
            seconds, extracting = time.perf_counter() - start, os.times().children_user - before.children_user
            found = 0
            for name, line in questions:
                passages = (await workspace.recall(line)).passages
                found += any(each.path == name and letters(line) in letters(each.text) for each in passages)
            print(f"{agent}: ready after {seconds:.1f} s, with {extracting:.1f} s of the processor for extracting.")
            print(f"  {found} of {len(questions)} lines were recalled whole. {len(extractions)} extractions so far.")
    assert len(extractions) == len({pdf.read_bytes() for pdf in folder.iterdir()})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch_folder:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch_folder)))
