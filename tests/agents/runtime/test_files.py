import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from bakeoff.agents.runtime.files import replacing, write_whole


@contextmanager
def disk_full_after(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    "command",
    [
        ("export", "it", "-o"),
        ("report", "it", "--html", "-o"),
        ("suite", "export", "workshop", "-o"),
    ],
)
def test_a_full_disk_leaves_the_earlier_file_whole(bakeoff, grid, tmp_path, command):
    grid.work(grid.create("it", architectures=["chain"]))
    (folder := tmp_path / "out").mkdir()
    file = folder / "base.csv"
    bakeoff(*command, file)
    good = file.read_bytes()

    with disk_full_after(len(good) // 2):
        assert bakeoff(*command, file).returncode == 2

    assert file.read_bytes() == good
    assert list(folder.iterdir()) == [file]


def test_an_interrupted_write_leaves_no_file(tmp_path):
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(KeyboardInterrupt), replacing(folder / "new.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(folder.iterdir())


def test_a_link_and_permissions_outlast_a_write():
    write_whole(Path("real"), "old", 0o600)
    Path("link").symlink_to("real")
    write_whole(Path("link"), "new")
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced():
    reading, writing = os.pipe()
    write_whole(Path(f"/dev/fd/{writing}"), "rows")
    assert os.read(reading, 10) == b"rows"
    os.close(reading)
    os.close(writing)
