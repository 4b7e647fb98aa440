"""How often recall finds the right notes, with the model and without: recall_quality.py FOLDER... [--model MODEL]

Each JSON file in a folder is one memory: {"notes": {PATH: TEXT}, "questions": [{"query": TEXT, "evidence": [PATH]}]}.
The model must be downloaded already, or be named as a folder.
"""

import argparse
import asyncio
import json
from pathlib import Path
from statistics import mean

from agentshelf import open_shelf
from agentshelf.config.models import DEFAULT_MODEL


async def rankings(folder, model):
    """For each question, its evidence and the first ten files that recall gives."""
    async with open_shelf(store="memory", config={"recall": {"model": model}}) as shelf:
        way = (await shelf.check()).recall
        if model != "none" and "by meaning" not in way:
            raise SystemExit(way)
        for number, file in enumerate(sorted(folder.glob("*.json"))):
            memory, workspace = json.loads(file.read_bytes()), shelf.workspace(f"memory{number}")
            for path, text in memory["notes"].items():
                await workspace.write_file(path, text)
            while (await workspace.recall("ready")).pending:
                await asyncio.sleep(1)
            for question in memory["questions"]:
                found = await workspace.recall(question["query"], limit=20)
                yield set(question["evidence"]), list(dict.fromkeys(each.path for each in found.passages))[:10]


async def score(folder, model):
    found, reciprocal = [], []
    async for evidence, ranked in rankings(folder, model):
        found.append(len(evidence.intersection(ranked[:5])) / len(evidence))
        ranks = [rank for rank, path in enumerate(ranked, 1) if path in evidence]
        reciprocal.append(1 / ranks[0] if ranks else 0)
    if not found:
        raise SystemExit(f"There are no questions in {folder}.")
    print(f"| {folder.name} | {model} | {len(found)} | {mean(found):.3f} | {mean(reciprocal):.3f} |", flush=True)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
parser.add_argument("--model", default=DEFAULT_MODEL)
options = parser.parse_args()
print("| Notes | Model | Questions | Recall@5 | MRR@10 |\n|---|---|---|---|---|")
for each_folder in options.folders:
    for each_model in ("none", options.model):
        asyncio.run(score(each_folder, each_model))
