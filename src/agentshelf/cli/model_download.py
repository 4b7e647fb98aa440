"""Fetching a sentence model from Hugging Face. Nothing else in agentshelf asks the hub for anything."""

import logging
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from agentshelf import disk
from agentshelf.config import models
from agentshelf.errors import ShelfError
from agentshelf.text.display import clip, one_line

_BY_HAND = f"With no network, copy the model's folder from another machine and name it in {models.VARIABLE}."


def is_sound(folder: Path) -> bool:
    """Whether a folder holds the default model, unchanged."""
    files = {folder / name: wanted for name, wanted in models.DEFAULT_HASHES.items()}
    return all(file.is_file() and models.hash_of(file) == wanted for file, wanted in files.items())


def download(name: str, folder: Path) -> None:
    """Put a model in its folder, whole or not at all. One that is there is replaced only by a whole one."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    unfinished = folder.with_name(f".{folder.name}.unfinished")
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        # A download that was killed may have left it.
        shutil.rmtree(unfinished, ignore_errors=True)
        try:
            _fetch(name, unfinished)
            if name == models.DEFAULT_MODEL and not is_sound(unfinished):
                message = "What arrived is not the model that was expected, so it was not kept. Try again."
                raise ShelfError("unavailable", f"{message} {_BY_HAND}")
            # The hub's client keeps notes there.
            shutil.rmtree(unfinished / ".cache", ignore_errors=True)
            shutil.rmtree(folder, ignore_errors=True)
            unfinished.rename(folder)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)


def _fetch(name: str, folder: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    import huggingface_hub

    # Its warnings are about retries, and advise tokens that a public model does not need.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        revision, files = _choose_files(name)
        for file in files:
            huggingface_hub.hf_hub_download(name, file, revision=revision, local_dir=folder)
    except ShelfError:
        raise
    except Exception as error:
        # The client raises types of its own, of its HTTP library and of the system.
        reason = disk.explain(error) if isinstance(error, OSError) and error.errno else one_line(str(error))
        message = f"{name} could not be downloaded ({clip(reason, 200)}). Nothing was kept."
        raise ShelfError(
            "unavailable", f"{message} Check the name and the network, and try again. {_BY_HAND}"
        ) from None


def _choose_files(name: str) -> tuple[str | None, list[str]]:
    """One revision of a model, and the files of it that recall needs."""
    import huggingface_hub

    if name == models.DEFAULT_MODEL:
        return models.DEFAULT_REVISION, list(models.DEFAULT_HASHES)
    about = huggingface_hub.model_info(name)
    offered = {file.rfilename for file in about.siblings or ()}
    networks = [file for file in models.NETWORK_FILES if file in offered]
    if not networks or models.TOKENIZER_FILE not in offered:
        message = f"{name} lacks onnx/model.onnx or {models.TOKENIZER_FILE}. Choose a sentence model that has both."
        raise ShelfError("not_found", message)
    # A large network keeps its weights in a second file.
    wanted = (networks[0], f"{networks[0]}_data", models.TOKENIZER_FILE, *models.SETTINGS_FILES)
    return about.sha, [file for file in wanted if file in offered]
