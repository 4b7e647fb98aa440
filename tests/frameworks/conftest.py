"""These tests need the frameworks, so only `scripts/test-frameworks` runs them."""

import os

import pytest

from agentshelf.sync import open_shelf
from tests.frameworks.mock_model import MockModel

# Some frameworks read these as they are imported.
for name in list(os.environ):
    if name.upper().startswith(("ANTHROPIC_", "OPENAI_", "LANGCHAIN_", "LANGSMITH_", "LOGFIRE_", "OTEL_")):
        del os.environ[name]
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    """The model that every client reaches, whether or not a test asks for it. The home and folder are scratch ones."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with MockModel() as running:
        for vendor, url in (("ANTHROPIC", running.url), ("OPENAI", f"{running.url}/v1")):
            monkeypatch.setenv(f"{vendor}_BASE_URL", url)
            monkeypatch.setenv(f"{vendor}_API_KEY", "not-a-key")
        yield running


@pytest.fixture
def shelf():
    with open_shelf(store="memory", config={"workspace": {"shared": {"team": "acme"}}}) as opened:
        yield opened


@pytest.fixture
def workspace():
    """One with no mounts, like a folder on a disk."""
    with open_shelf(store="memory") as opened:
        yield opened.workspace()
