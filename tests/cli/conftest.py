import pytest

from ddfa_rt.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder, and gives its exit status."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: app([*map(str, arguments), "--device", "cpu"], standalone_mode=False) or 0
