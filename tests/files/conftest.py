import pytest

from mintorus.files.samples import read_samples


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads samples from a file with the given text or bytes."""
    folder = tmp_path_factory.mktemp("tables")

    def read(content, period=360, name="scan.csv", **options):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_samples(path, period, **options)

    return read
