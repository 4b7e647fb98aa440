"""How much the tests do. CI sets AGENTSHELF_TEST_ALL. Without it they keep within five minutes on two cores."""

import os

import pytest

RUNS_ALL = bool(os.environ.get("AGENTSHELF_TEST_ALL"))

slow = pytest.mark.skipif(not RUNS_ALL, reason="It is slow. Set AGENTSHELF_TEST_ALL=1, as CI does.")


def examples(most):
    """How many examples a costly property test tries."""
    return most if RUNS_ALL else max(2, most // 3)
