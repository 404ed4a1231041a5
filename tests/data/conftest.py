import pytest


@pytest.fixture
def written(tmp_path):
    """Write a file from a text in which / ends a line."""

    def write(text, name="file.txt"):
        (tmp_path / name).write_text(text.replace("/", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    return write
