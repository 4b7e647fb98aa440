"""Loading the model when it is first needed, and saying why there is none."""

import asyncio
import os
from functools import cached_property
from typing import TYPE_CHECKING

from agentshelf import disk
from agentshelf.config import models
from agentshelf.config.settings import RecallSettings
from agentshelf.search.meaning import damage
from agentshelf.text.display import clip, one_line

if TYPE_CHECKING:
    from agentshelf.search.meaning.model import Model


class ModelLoader:
    """The model that the settings name. One that is downloaded or mended meanwhile is found without a restart."""

    def __init__(self, settings: RecallSettings) -> None:
        self.model: Model | None = None
        self._settings = settings
        self._failure = ""
        self._failed_files: object = None
        self._loading = asyncio.Lock()

    @cached_property
    def _place(self) -> models.ModelPlace | None:
        return models.place_of(self._settings.model, self._settings.downloads)

    def obstacle(self) -> str | None:
        """Why recall cannot go by meaning, for the owner to read. None if no reason is known. It loads nothing."""
        if self.model:
            return None
        if self._place is None:
            return "The model is set to `none`."
        if not self._place.is_there:
            absence = f"There is no model in {self._place.folder}. {self._place.remedy}"
            return absence if models.has_extra() else f"{models.NO_EXTRA} {absence}"
        if not models.has_extra():
            return models.NO_EXTRA
        fault = _plain_fault(self._place)
        if not fault and self._failure and self._failed_files == _state_of_files(self._place):
            fault = self._failure
        if fault:
            return f"The model in {self._place.folder} cannot be used ({fault}). {self._place.remedy}"
        return None

    async def load(self) -> "Model | None":
        """The model, or None if there is an `obstacle`."""
        async with self._loading:
            if self.model is None and self._place and not self.obstacle():
                files = _state_of_files(self._place)
                try:
                    self.model = await asyncio.to_thread(_load, self._place)
                except Exception as error:
                    # The libraries raise types of their own, and plain Exception too.
                    self._failure = clip(one_line(str(error)), 200) or type(error).__name__
                    self._failed_files = files
        return self.model


def _plain_fault(place: models.ModelPlace) -> str | None:
    """What is wrong with a model, of the things that show without loading it."""
    network = place.network_file
    try:
        if network and not damage.looks_like_onnx(network):
            return f"{network.name} is cut short or damaged"
        if not damage.looks_like_json(place.folder / models.TOKENIZER_FILE):
            return f"{models.TOKENIZER_FILE} is cut short or damaged"
    except OSError as error:
        return disk.explain(error)
    return None


def _load(place: models.ModelPlace) -> "Model":
    from agentshelf.search.meaning.model import Model

    return Model(place)


def _state_of_files(place: models.ModelPlace) -> list[tuple[str, int, int]]:
    state = []
    for name in (*models.NETWORK_FILES, models.TOKENIZER_FILE, *models.SETTINGS_FILES):
        try:
            found = os.stat(place.folder / name)
        except OSError:
            continue
        state.append((name, found.st_size, found.st_mtime_ns))
    return state
