"""Which sentence model recall uses, and where its files are."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from agentshelf.config import default_folders

VARIABLE = "AGENTSHELF_MODEL"
NO_MODEL = "none"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_HASHES = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
"""The SHA-256 of each file of the default model."""

NETWORK_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
"""Where a model may keep its neural network. The first that is there is used."""

TOKENIZER_FILE = "tokenizer.json"
POOLING_FILE = "1_Pooling/config.json"
LENGTH_FILE = "sentence_bert_config.json"
PROMPTS_FILE = "config_sentence_transformers.json"
SETTINGS_FILES = (POOLING_FILE, LENGTH_FILE, PROMPTS_FILE)

NO_EXTRA = (
    "It needs the extra `semantic`, as in pip install '.[semantic]'. That has wheels up to Python 3.14, and on Intel"
    " Macs and macOS 13 up to 3.13."
)
_PACKAGES = ("numpy", "onnxruntime", "tokenizers")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class ModelPlace:
    """A model's folder, which need not exist. `hub_name` is None if the user named the folder itself."""

    folder: Path
    hub_name: str | None = None

    @property
    def network_file(self) -> Path | None:
        files = (self.folder / name for name in NETWORK_FILES)
        return next(filter(os.path.isfile, files), None)

    @property
    def is_there(self) -> bool:
        return os.path.isfile(self.folder / TOKENIZER_FILE) and self.network_file is not None

    @property
    def remedy(self) -> str:
        """What to do if the model is missing or damaged."""
        if self.hub_name:
            return "Run `agentshelf model download`."
        return f"The folder must hold a sentence model's {TOKENIZER_FILE} and onnx/model.onnx."


def read_choice(text: str, start: Path) -> str:
    """A setting as `none`, a hub name or an absolute path. A relative path starts at `start`."""
    if text.lower() == NO_MODEL:
        return NO_MODEL
    path = os.path.abspath(start / os.path.expanduser(text))
    if _HUB_NAME.fullmatch(text) and not os.path.isdir(path):
        return text
    return path


def downloads_folder(env: Mapping[str, str]) -> Path:
    return default_folders.data_folder(env) / "models"


def place_of(choice: str, downloads: Path | None) -> ModelPlace | None:
    """Where the model is that `read_choice` gave, or None if there is to be none."""
    if choice == NO_MODEL:
        return None
    if os.path.isabs(choice):
        return ModelPlace(Path(choice))
    return ModelPlace((downloads or downloads_folder({})) / choice, choice)


def hash_of(file: Path) -> str:
    """A file's SHA-256, as in `DEFAULT_HASHES`."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def has_extra() -> bool:
    return all(map(find_spec, _PACKAGES))
