"""The command that fetches the model by which recall finds meaning."""

import sys
from importlib.util import find_spec

import typer

from agentshelf.cli.app import app, command
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import Setup
from agentshelf.config import models
from agentshelf.errors import ShelfError, UsageError

group = typer.Typer(help="Download the model by which recall finds meaning.", rich_markup_mode=None)
app.add_typer(group, name="model")


@command("download", group)
async def download_model(setup: Setup) -> None:
    """Fetch the model from Hugging Face into your data folder."""
    place = _place(setup)
    if place is None:
        raise UsageError(f"The model is set to `none`. Take that out of recall.model or {models.VARIABLE} first.")
    if place.hub_name is None:
        raise UsageError(f"The model is set to the folder {place.folder}. Only a name such as owner/model is fetched.")
    _download(place.hub_name, place)


def offer_model(setup: Setup) -> None:
    """If the model is missing, offer to fetch it on a terminal, and elsewhere print the command."""
    place = _place(setup)
    if place is None or place.hub_name is None or place.is_there:
        return
    if not models.has_extra():
        say(f"Recall can also go by meaning. {models.NO_EXTRA} Then run `agentshelf model download`.")
        return
    if not _is_agreed(place.hub_name):
        say("For recall by meaning as well as by words, run `agentshelf model download`.")
        return
    try:
        _download(place.hub_name, place)
    except ShelfError as error:
        # The command that made the offer has done its own work.
        say(error.message, "The command is `agentshelf model download`.")


def _is_agreed(name: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    size = " (23 MB)" if name == models.DEFAULT_MODEL else ""
    try:
        return typer.confirm(f"Download {name}{size} from Hugging Face, so that recall goes by meaning?", err=True)
    except typer.Abort:
        return False


def _place(setup: Setup) -> models.ModelPlace | None:
    return models.place_of(setup.config.recall.model, setup.config.recall.downloads)


def _download(name: str, place: models.ModelPlace) -> None:
    from agentshelf.cli import model_download

    if not (models.has_extra() and find_spec("huggingface_hub")):
        raise ShelfError("unavailable", f"Recall cannot go by meaning here. {models.NO_EXTRA}")
    if name == models.DEFAULT_MODEL and model_download.is_sound(place.folder):
        show(f"{name} is in {place.folder} already.")
        return
    model_download.download(name, place.folder)
    show(f"Downloaded {name} to {place.folder}. Running servers start to use it by themselves.")
