import pytest

from tests.jobs.cluster import Cluster


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cluster(tmp_path)
