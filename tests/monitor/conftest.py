import pytest


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "log.jsonl").touch()
    return path


@pytest.fixture
def state(tmp_path):
    return tmp_path / "monitor.state"
