"""Windows's rules for the default folders. They run on every system, with a scratch profile and AppData."""

import pytest

from agentshelf.config import default_folders
from agentshelf.config.default_folders import advice_on_moving, config_folder, data_folder, lock_folder

NEW = ".agentshelf"
OLD = "AppData/Local/agentshelf"
REDIRECTED = "AppData/Local/Packages/Claude_abc123/LocalCache/Local/agentshelf"


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setattr(default_folders, "_WINDOWS", True)
    monkeypatch.setattr(default_folders, "_local_app_data", lambda: tmp_path / "AppData/Local")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    return tmp_path


def make(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    return file


@pytest.mark.parametrize(
    ("present", "used"),
    [([], NEW), ([OLD], OLD), ([REDIRECTED], REDIRECTED), ([OLD, REDIRECTED], OLD), ([NEW, OLD, REDIRECTED], NEW)],
)
def test_a_store_or_config_that_exists_goes_on_being_used(profile, present, used):
    for folder in present:
        make(profile / folder / "shelf.db")
    assert (data_folder({}), config_folder({})) == (profile / used, profile / NEW)
    for folder in present:
        make(profile / folder / "config.yaml")
    assert (config_folder({}), lock_folder()) == (profile / used, profile / NEW / "locks")


@pytest.mark.parametrize("old", [OLD, REDIRECTED])
def test_an_entry_that_names_the_old_folder_follows_the_store_when_it_moves(profile, old):
    entry = {"AGENTSHELF_DATA_DIR": str(profile / old), "AGENTSHELF_CONFIG_DIR": str(profile / old)}
    store = make(profile / old / "shelf.db")
    make(profile / NEW / "config.yaml")
    assert (data_folder(entry), config_folder(entry)) == (profile / old, profile / NEW)
    store.rename(profile / NEW / "shelf.db")
    assert data_folder(entry) == profile / NEW
    assert data_folder({"AGENTSHELF_DATA_DIR": str(profile / "mine")}) == profile / "mine"


def test_the_advice_says_where_to_move_a_store_and_never_onto_another(profile):
    config = profile / NEW / "config.yaml"
    assert advice_on_moving(config, "memory") == []
    store = make(profile / REDIRECTED / "shelf.db")
    (advice,) = advice_on_moving(config, str(store))
    assert "uninstalling that app deletes it" in advice
    assert f"move all the files shelf.db* from there to {profile / NEW}." in advice
    newer = make(profile / NEW / "shelf.db")
    assert advice_on_moving(config, str(store)) == [f"{store} is in use here, although there is also {newer}."]
    assert advice_on_moving(config, str(newer))[0].startswith(f"{store} is not in use here")
