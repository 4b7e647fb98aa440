import pytest


@pytest.fixture(params=["tree", "folder"])
def own(request, shelf):
    """The line of config that makes the own tree a stored one, or a real folder. It is in force already."""
    line = f"workspace: {{folder: {shelf.folder('own', {}).name}}}\n" if request.param == "folder" else ""
    shelf.configure(line)
    return line
