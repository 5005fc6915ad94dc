import os
import subprocess
import sys

import pytest

from mintorus.errors import InputError, LimitError
from mintorus.runtime.disk import atomic_write, check_output, read_bytes, write_text


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    return path


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_process_that_dies_while_writing_leaves_the_old_file(old, pytestconfig):
    script = (
        "import os, sys\nfrom mintorus.runtime.disk import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file:\n file.write(b'new'); file.flush(); os._exit(9)"
    )
    run = subprocess.run([sys.executable, "-c", script, old], cwd=pytestconfig.rootpath)
    assert (run.returncode, old.read_text()) == (9, "old")


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_write_follows_a_link_and_keeps_the_mode(old):
    old.chmod(0o600)
    link = old.with_name("link.json")
    link.symlink_to(old)
    write_text(link, "new")
    assert (old.read_text(), old.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


def test_a_write_into_a_missing_folder_names_the_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*model\.json"):
        write_text(tmp_path / "absent" / "model.json", "new")


def test_an_output_is_never_the_input_under_another_name(old):
    alias = old.with_name("alias.json")
    alias.hardlink_to(old)
    with pytest.raises(InputError, match="would overwrite"):
        check_output(alias, None, old)


def test_reading_stops_at_the_limit(old):
    assert read_bytes(old, 3) == b"old"
    with pytest.raises(LimitError):
        read_bytes(old, 2)
