import pytest

from kvq_ref._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, expect its status, and return what it printed."""

    def run(command, status=0):
        assert main(command.split()) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    monkeypatch.chdir(tmp_path)
    return run
