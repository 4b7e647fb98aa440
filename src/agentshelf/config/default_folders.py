"""Where the config, the store and the locks are when the user names no place.

On Windows they are in `.agentshelf` in the user's profile. AppData will not do: Windows redirects what a packaged
app such as Claude Desktop creates there, hides it from other programs, and deletes it when the app is uninstalled.
Earlier versions did use AppData, so a config or a store that is there is still found.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

CONFIG_VARIABLE = "AGENTSHELF_CONFIG_DIR"
DATA_VARIABLE = "AGENTSHELF_DATA_DIR"
CONFIG_NAME = "config.yaml"
STORE_NAME = "shelf.db"

_WINDOWS = sys.platform == "win32"
# Where Windows puts the files that a packaged app creates in our folder in AppData.
_REDIRECTED = "Packages/*/LocalCache/Local/agentshelf"


def config_folder(env: Mapping[str, str]) -> Path:
    named = _named_folder(env, CONFIG_VARIABLE)
    if _WINDOWS:
        return _windows_folder(CONFIG_NAME, named)
    if named:
        return named
    import platformdirs

    return platformdirs.user_config_path("agentshelf", appauthor=False)


def data_folder(env: Mapping[str, str]) -> Path:
    named = _named_folder(env, DATA_VARIABLE)
    if _WINDOWS:
        return _windows_folder(STORE_NAME, named)
    if named:
        return named
    import platformdirs

    return platformdirs.user_data_path("agentshelf", appauthor=False)


def lock_folder() -> Path:
    """The folder for lock files. It is the same for all of a user's stores."""
    if _WINDOWS:
        return _profile_folder() / "locks"
    import platformdirs

    return platformdirs.user_cache_path("agentshelf", appauthor=False)


def advice_on_moving(config_file: Path, store: str) -> list[str]:
    """What to do about each config or store that is still in AppData. The arguments are the ones in use."""
    if not _WINDOWS:
        return []
    advice = []
    for folder in _old_folders():
        for file in (folder / CONFIG_NAME, folder / STORE_NAME):
            if not os.path.lexists(file):
                continue
            if file not in (config_file, Path(store)):
                advice.append(f"{file} is not in use here, but Claude Desktop or another client may still use it.")
            elif os.path.lexists(_profile_folder() / file.name):
                advice.append(f"{file} is in use here, although there is also {_profile_folder() / file.name}.")
            else:
                advice.append(_how_to_move(file))
    return advice


def _how_to_move(file: Path) -> str:
    risk = f"{file} is in AppData, where Claude Desktop and your shell may see different files."
    if file.match(f"{_REDIRECTED}/*"):
        risk = f"{file} belongs to an app's package, and uninstalling that app deletes it."
    if file.name == CONFIG_NAME:
        return f"{risk} Move it to {_profile_folder()}, and write each relative path in it in full."
    move = f"Quit every client, then move all the files {STORE_NAME}* from there to {_profile_folder()}."
    return f"{risk} {move} If a config or a --store names the old path, change that too."


def _named_folder(env: Mapping[str, str], variable: str) -> Path | None:
    if not env.get(variable):
        return None
    return Path(os.path.abspath(os.path.expanduser(env[variable])))


def _windows_folder(file_name: str, named: Path | None) -> Path:
    """The folder that holds `file_name`, or that will hold it."""
    # A client's entry may name a folder in AppData. It must follow a file that was moved, and not start a new one.
    if named and (os.path.lexists(named / file_name) or not _is_old_folder(named)):
        return named
    if os.path.lexists(_profile_folder() / file_name):
        return _profile_folder()
    for folder in _old_folders():
        if os.path.lexists(folder / file_name):
            return folder
    return _profile_folder()


def _profile_folder() -> Path:
    return Path.home() / ".agentshelf"


def _old_folders() -> list[Path]:
    local = _local_app_data()
    return [local / "agentshelf", *sorted(local.glob(_REDIRECTED))]


def _is_old_folder(folder: Path) -> bool:
    return folder == _local_app_data() / "agentshelf" or folder.match(_REDIRECTED)


def _local_app_data() -> Path:
    import platformdirs

    return platformdirs.user_data_path()
