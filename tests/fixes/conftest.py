import pytest


@pytest.fixture(autouse=True)
def unsuppressed_errors(monkeypatch):
    """An exception in the search would otherwise only leave a finding without commands."""
    monkeypatch.setenv("LINKAUDIT_TRACEBACK", "1")
