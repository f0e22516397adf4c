import asyncio
import json
import os
import shutil
from types import SimpleNamespace

import pytest

from oncue.agent.watching.sources.files import disk, hashing
from oncue.agent.watching.sources.files.hashing import SAMPLE_SIZE, SMALL_SIZE
from oncue.agent.watching.sources.files.listing import Entry, Files
from oncue.agent.watching.sources.reader import Reader
from oncue.v1.reading_pb2 import Listing
from tests.support.readings import files, fires, firings, job, read, reader, value
from tests.support.waiting import wait_until


def names(folder, **keys):
    found = files(read(folder={"path": str(folder), "settle": "0s", **keys}))
    return sorted(os.path.relpath(path, folder) for path in found)


def test_the_first_reading_waits_for_the_files_that_were_there(tmp_path):
    (tmp_path / "a").write_text("a")
    reading = read(folder={"path": str(tmp_path), "settle": "0.1s"})
    assert list(files(reading)) == [str(tmp_path / "a")] and not reading.listing.unsettled


def test_a_file_that_never_rests_does_not_hold_back_the_first_reading():
    memory, size = Files(0.02), iter(range(10**6))

    def look():
        reading = memory.reading([Entry("/log", next(size), 1), Entry("/still", 1, 1)], Listing())
        return None if memory.until_known() else reading

    reading = wait_until(look)
    assert (list(files(reading)), list(reading.listing.unsettled)) == (["/still"], ["/log"])


def test_a_file_counts_only_once_it_has_stopped_changing(tmp_path):
    path = tmp_path / "data"
    next_reading = reader(file={"path": str(path), "settle": "0.05s"})
    assert files(next_reading()) == {}
    for size in range(3):
        path.write_text("x" * size)
        assert list(next_reading().listing.unsettled) == [str(path)]
    assert wait_until(lambda: files(next_reading())) == files(read(file={"path": str(path), "settle": "0s"}))


@pytest.mark.parametrize("size", [10, SMALL_SIZE + 1])
def test_overwriting_with_the_same_size_and_mtime_is_seen(tmp_path, size):
    path = tmp_path / "data"

    def write(byte):
        path.write_bytes(byte * size)
        os.utime(path, (1e9, 1e9))
        return read(file={"path": str(path), "settle": "0.02s"})

    assert fires(write(b"a"), write(b"b"))


def touch(path, change):
    """Makes a change that keeps the mtime, and sees that the ctime has moved, which takes a tick of the clock."""
    before = path.stat()
    change()
    wait_until(lambda: os.utime(path, ns=(0, before.st_mtime_ns)) or path.stat().st_ctime_ns > before.st_ctime_ns)


def patch(path, byte):
    """Writes where no sample is taken."""
    with path.open("r+b") as stream:
        stream.seek(SAMPLE_SIZE + 1)
        stream.write(byte)


@pytest.fixture
def large(tmp_path):
    (tmp_path / "data").write_bytes(b"a" * 2 * SMALL_SIZE)
    return tmp_path / "data"


def test_a_large_file_changes_with_any_one_byte_and_with_nothing_else(large):
    next_reading = reader(file={"path": str(large), "settle": "0s"})
    steps = [
        (lambda: large.chmod(large.stat().st_mode), False),
        (lambda: os.chown(large, os.getuid(), -1), False),
        (lambda: os.link(large, large.with_name("link")) or large.with_name("link").unlink(), False),
        (lambda: os.replace(shutil.copy2(large, large.with_name("copy")), large), False),
        (lambda: patch(large, b"b"), True),
        (lambda: large.chmod(0o640), False),
        (lambda: patch(large, b"c") or large.chmod(0o600), True),
    ]
    readings = [next_reading(), *(touch(large, change) or next_reading() for change, _ in steps)]
    assert firings(*readings) == [expected for _, expected in steps]


def test_another_agent_neither_invents_nor_misses_a_change_of_a_large_file(large):
    watch = {"path": str(large), "settle": "0s"}
    next_reading = reader(file=watch)
    readings = [next_reading(), touch(large, lambda: patch(large, b"b")) or next_reading(), read(file=watch)]
    touch(large, lambda: patch(large, b"c"))
    assert firings(*readings, read(file=watch)) == [True, False, True]


def test_a_large_file_fires_once_it_has_been_hashed_whole_so_no_later_change_can_hide(large, monkeypatch):
    monkeypatch.setattr(hashing, "NEW_BYTES_PER_POLL", SMALL_SIZE)
    next_reading = reader(file={"path": str(large.with_name("new")), "settle": "0s"})
    readings = [next_reading()]
    large = large.rename(large.with_name("new"))
    readings += [next_reading() for _ in range(2)]
    for change in (lambda: patch(large, b"b"), lambda: large.chmod(0o600)):
        touch(large, change)
        readings += [next_reading() for _ in range(2)]
    assert firings(*readings) == [False, True, False, True, False, False]


def test_a_starting_agent_hashes_the_large_files_that_have_been_touched_since_the_server_got_their_hash(large):
    def start(hashed_until):
        watch = job(file={"path": str(large), "settle": "0s"})
        watch.hashed_until_micros = hashed_until
        return asyncio.run(Reader(watch, probing=False, on_idle=lambda: None).read())

    stored = start(0)
    hashed_until = stored.listing.changed_micros[0] + 1
    untouched = start(hashed_until)
    assert len(files(untouched)[str(large)]) < len(files(stored)[str(large)])
    touch(large, lambda: patch(large, b"b"))
    assert firings(stored, untouched, start(hashed_until)) == [False, True]


def test_a_file_does_not_change_by_becoming_readable(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    (tmp_path / "data").write_text("a")
    watch = {"path": str(tmp_path / "data"), "settle": "0s"}
    with monkeypatch.context() as unreadable:  # Nothing is refused to root.
        unreadable.setattr(hashing, "open", refuse, raising=False)
        hidden = read(file=watch)
    assert files(hidden) and firings(hidden, read(file=watch), hidden) == [False, False]


@pytest.mark.parametrize("size", [10, SMALL_SIZE + 1])
def test_a_signature_ignores_permissions_and_inode_numbers(tmp_path, size):
    path = tmp_path / "data"
    path.write_text("a" * size)
    before = read(file={"path": str(path), "settle": "0s"})
    os.replace(shutil.copy2(path, tmp_path / "copy"), path)
    path.chmod(0o600)
    assert files(read(file={"path": str(path), "settle": "0s"})) == files(before)


def test_a_mount_point_that_is_not_yet_mounted_is_no_empty_folder(tmp_path, monkeypatch):
    share = tmp_path / "a share"
    share.mkdir()
    (tmp_path / "fstab").write_text(f"# nas:/x {tmp_path} nfs\n\nnas:/in {tmp_path}/a\\040share/ nfs defaults 0 0\n")
    monkeypatch.setattr(disk, "FSTAB", str(tmp_path / "fstab"))
    assert "is not mounted" in read(folder={"path": str(share)}).error
    (share / "in").mkdir()
    assert "is not mounted" in read(folder={"path": str(share / "in")}).error
    assert names(tmp_path) == ["fstab"]


def test_patterns_choose_files_and_temporary_ones_count_only_when_asked_for(tmp_path):
    for name in ("a.csv", "b.txt", "c.TMP", "d.csv.part", "~$e.csv", ".f.csv", "sub/g.csv", ".git/h.csv", "i.tmp"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "dangling").symlink_to("nowhere")
    (tmp_path / "itself").symlink_to("itself")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["a.csv", "b.txt"]
    assert names(tmp_path, pattern="*.csv", recursive=True) == ["a.csv", "sub/g.csv"]
    assert names(tmp_path, pattern=["sub/*", "*.tmp"], recursive=True) == ["i.tmp", "sub/g.csv"]
    assert names(tmp_path, pattern="**/*.csv", recursive=True) == ["a.csv", "sub/g.csv"]


def test_paths_are_absolute_and_never_break_a_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = ["two\nlines", os.fsdecode(b"caf\xe9")]
    for name in [*odd, "ü and space"]:
        (tmp_path / name).touch()
    paths = files(read(folder={"path": ".", "settle": "0s"}))
    assert all(len(path.splitlines()) == 1 for path in paths)
    decoded = {json.loads(path) if path[0] == '"' else path for path in paths}
    assert decoded == {str(tmp_path / name) for name in [*odd, "ü and space"]}


def test_a_file_from_the_future_is_listed_but_gives_no_value(tmp_path):
    (tmp_path / "a").touch()
    os.utime(tmp_path / "a", (2**33, 2**33))
    reading = read(folder={"path": str(tmp_path), "settle": "0s"})
    assert len(files(reading)) == 1 and value(reading) is None


def test_a_missing_folder_is_an_error(tmp_path):
    assert "does not exist" in read(folder=str(tmp_path / "gone")).error
    assert "does not exist" in read(file=str(tmp_path / "gone/file")).error
    assert "not a file" in read(file=str(tmp_path)).error


def test_a_folder_that_goes_while_it_is_listed_is_an_error_and_not_an_empty_one(tmp_path, monkeypatch):
    def list_and_go(path):
        items = list(scandir(path))
        share.rename(tmp_path / "away")
        return items

    share, scandir = tmp_path / "share", os.scandir
    share.mkdir()
    (share / "a").touch()
    with monkeypatch.context() as going:
        going.setattr(os, "scandir", list_and_go)
        assert "does not exist" in read(folder={"path": str(share), "settle": "0s"}).error


def test_a_listing_names_its_mount_and_tells_one_folder_from_another(tmp_path, monkeypatch):
    def listing(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return read(folder=str(tmp_path / name)).listing

    assert listing("a").place == listing("a").place != listing("b").place
    with monkeypatch.context() as mounted:  # Mounting takes privileges that tests do not have.
        share = SimpleNamespace(mountpoint=str(tmp_path), fstype="nfs4", device="nas:/in")
        mounted.setattr(disk.psutil, "disk_partitions", lambda all: [share])
        on_share = listing("a")
        mounted.setattr(disk, "_machine", lambda: "another")
        assert (on_share.anchor, listing("a").place) == (str(tmp_path), on_share.place)
    assert len(listing("a").anchor) < len(on_share.anchor)
