import pytest

from pytest_forklab import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes, and read it as a table."""

    def saved(content, row=None, name="export.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, row, **options)

    return saved
