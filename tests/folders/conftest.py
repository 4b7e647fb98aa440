import pytest


@pytest.fixture
def vault(scratch):
    """A real folder that holds n.md, mounted at shared/v."""
    scratch.configure("workspace: {shared: {v: {folder: ./My Vault, description: Garden notes}}}")
    return scratch.folder("My Vault", {"n.md": "aaa\n"})


@pytest.fixture
async def ann(shelf, vault):
    return await shelf.agent("ann")


def on_disk(folder):
    return {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*") if file.is_file()}
