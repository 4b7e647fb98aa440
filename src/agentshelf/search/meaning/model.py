"""A sentence model in ONNX form, which turns a text into a vector."""

import hashlib
import itertools
import json
import os
import unicodedata
from pathlib import Path
from typing import Any

# Unless this is set before it is imported, onnxruntime reports its use to Microsoft over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

from agentshelf.config import models
from agentshelf.config.models import ModelPlace
from agentshelf.search.meaning import pieces

Vector = NDArray[np.float32]

_USUAL_TOKENS = 256
_MOST_TOKENS = 512
_ONLY_FATAL_ERRORS = 4
_POOLINGS = {
    "pooling_mode_cls_token": lambda tokens: tokens[0],
    "pooling_mode_max_tokens": lambda tokens: tokens.max(axis=0),
    "pooling_mode_mean_tokens": lambda tokens: tokens.mean(axis=0),
    "pooling_mode_mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / np.sqrt(len(tokens)),
    "pooling_mode_lasttoken": lambda tokens: tokens[-1],
}
_UNRELATED = (
    "The invoice is due at the end of the month.",
    "Basalt forms when lava cools quickly.",
    "Restart the router if the light blinks.",
    "She plays the cello in an orchestra.",
)


class Model:
    """A loaded model. Loading takes a moment, and may raise anything. Threads may share one.

    Attributes:
        name: A hash of all that its vectors depend on.
        unrelated: The cosine that it gives texts with nothing in common. Some models give 0, and others 0.7.
    """

    def __init__(self, place: ModelPlace) -> None:
        folder, network = place.folder, place.network_file
        if network is None:
            raise FileNotFoundError("it has no ONNX file")
        hashes = [models.hash_of(network), models.hash_of(folder / models.TOKENIZER_FILE)]
        if place.hub_name == models.DEFAULT_MODEL and hashes != list(models.DEFAULT_HASHES.values()):
            raise ValueError("its files are not the ones that were downloaded")
        self._knows_only_latin = hashes[1] == models.DEFAULT_HASHES[models.TOKENIZER_FILE]
        self._poolings = _read_poolings(folder)
        length = min(_read_settings(folder / models.LENGTH_FILE).get("max_seq_length") or _USUAL_TOKENS, _MOST_TOKENS)
        prompts = _read_settings(folder / models.PROMPTS_FILE).get("prompts") or {}
        self._question_prompt = prompts.get("query") or ""
        self._passage_prompt = prompts.get("document") or prompts.get("passage") or ""
        recipe = [pieces.FORMAT, hashes, self._poolings, length, self._passage_prompt]
        self.name = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:16]

        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / models.TOKENIZER_FILE)).compile()
        self._truncation = tokenizers.Truncation(max_length=length)
        self._session = _open_session(network)
        self._inputs = [each.name for each in self._session.get_inputs()]
        pairs = itertools.combinations(map(self.embed_question, _UNRELATED), 2)
        self.unrelated = max(0.0, float(np.mean([one @ other for one, other in pairs])))

    def can_read(self, text: str) -> bool:
        """False if most of its letters are of a script that the model does not know. Such texts all seem alike."""
        if text.isascii() or not self._knows_only_latin:
            return True
        letters = [character for character in text if character.isalpha()]
        latin = [letter for letter in letters if "LATIN" in unicodedata.name(letter, "")]
        return 2 * len(latin) >= len(letters)

    def embed_question(self, text: str) -> Vector:
        """A vector of length 1."""
        return self._embed(self._question_prompt + text)

    def embed_piece(self, text: str) -> bytes:
        """A vector as it is stored: one signed byte for each dimension."""
        vector = self._embed(self._passage_prompt + text)
        return bytes(np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())

    def _embed(self, text: str) -> Vector:
        # One text at a time. In a batch, a quantized model gives a text a vector that depends on its neighbours.
        text = text.encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        # Some networks do their own pooling.
        if output.ndim > 1:
            output = np.concatenate([_POOLINGS[name](output) for name in self._poolings])
        length = np.linalg.norm(output)
        if not 0 < length < np.inf:
            raise ValueError("it gives no usable vector")
        return np.asarray(output / length, dtype=np.float32)


def _open_session(network: Path) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread, to leave the other cores to the user.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _ONLY_FATAL_ERRORS
    return onnxruntime.InferenceSession(str(network), options, providers=["CPUExecutionProvider"])


def _read_poolings(folder: Path) -> list[str]:
    """How the vectors of a text's tokens become one. With no settings, their mean is taken."""
    settings = _read_settings(folder / models.POOLING_FILE)
    chosen = {name for name, is_on in settings.items() if name.startswith("pooling_mode_") and is_on}
    # Newer settings name one mode, as in "pooling_mode": "cls".
    if settings.get("pooling_mode"):
        name = f"pooling_mode_{settings['pooling_mode']}"
        chosen = {f"{name}_token", f"{name}_tokens"} & _POOLINGS.keys() or {name}
    unknown = chosen - _POOLINGS.keys()
    if unknown:
        raise ValueError(f"its {min(unknown)} is not supported")
    return [name for name in _POOLINGS if name in chosen] or ["pooling_mode_mean_tokens"]


def _read_settings(file: Path) -> dict[str, Any]:
    if not file.exists():
        return {}
    return dict(json.loads(file.read_bytes()))
