"""Windows' rules, played on real files: its paths through `ntpath`, and its refusals and times by mocks."""

import ntpath
import os
import sqlite3
import time
from contextlib import closing
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest
from internals import original, patch

from catalog_core import CatalogError


@pytest.fixture
def stock(project):
    project.write("data/stock.csv", "qty\n1\n")
    project.declare("stock: {type: csv}")
    return project


@pytest.fixture
def windows_paths(monkeypatch):
    paths = SimpleNamespace(**vars(ntpath) | {"realpath": ntpath.normpath})
    patch(monkeypatch, "disks_os", SimpleNamespace(path=paths))
    patch(monkeypatch, "system", "win32")


@pytest.mark.parametrize(
    ("path", "expected"),
    [(r"C:\data\a.csv", r"..\data\a.csv"), (r"D:\a.csv", r"D:\a.csv"), (r"\\nas\x\a.csv", r"\\nas\x\a.csv")],
)
def test_a_path_on_another_drive_stays_absolute(windows_paths, path, expected):
    assert original("relative_path")(path, r"C:\project") == expected


def test_a_file_on_another_drive_is_added_and_found(stock, tmp_path, monkeypatch):
    def relpath(path, start=".", real=os.path.relpath):
        if "drive_d" in str(path) and "drive_d" not in str(start):
            raise ValueError("path is on mount 'D:', start on mount 'C:'")
        return real(path, start)

    monkeypatch.setattr(os.path, "relpath", relpath)
    file = stock.write(tmp_path / "drive_d/prices.csv", "price\n2\n")
    stock.commit()
    stock.run("add", file)
    assert stock.open().load("prices").price.tolist() == [2]
    assert "prices" in stock.run("lineage", file).out
    assert "prices" in stock.run("diff").out


class Kernel:
    """Answers from the real file."""

    def CreateFileW(self, path, *_):
        self.status = os.stat(path)
        return 4

    def GetFileInformationByHandleEx(self, handle, kind, info, size):
        info[3] = self.status.st_ctime_ns // 100 + 11_644_473_600 * 10**7
        return (kind, size) == (0, 40)

    def CloseHandle(self, handle):
        del self.status


def test_a_change_shows_though_size_and_both_of_pythons_times_stay(stock, monkeypatch):
    patch(monkeypatch, "system", "win32")
    patch(monkeypatch, "kernel32", Kernel)
    file, changed_ns = stock.root / "data/stock.csv", original("changed_ns")
    status = file.stat()
    before = changed_ns(file, status)
    assert before == status.st_ctime_ns // 100 * 100
    time.sleep(0.02)
    file.write_text("qty\n2\n")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert changed_ns(file, status) > before


def test_a_file_that_does_not_tell_its_time_counts_as_just_changed(stock, monkeypatch):
    patch(monkeypatch, "system", "win32")
    patch(monkeypatch, "kernel32", lambda: SimpleNamespace(CreateFileW=lambda *_: -1))
    now = time.time_ns()
    assert original("changed_ns")(stock.root, stock.root.stat()) >= now


@pytest.mark.parametrize(("path", "is_own"), [(r"C:\a", True), (r"\\?\C:\a", True), (r"\\nas\x\a", False)])
def test_a_share_is_told_from_a_drive(windows_paths, path, is_own):
    assert original("is_on_own_disk")(path) is is_own


@pytest.mark.parametrize(("kind", "journal"), [("ext4", "wal"), ("nfs4", "delete"), ("cifs", "delete")])
def test_caches_on_a_share_keep_no_write_ahead_log(stock, tmp_path, monkeypatch, kind, journal):
    mounts = stock.write(tmp_path / "mounts", f"a / ext4 rw 0 0\nb {stock.root} {kind} rw 0 0\n")
    patch(monkeypatch, "mounts", mounts)
    stock.run("scan")
    assert "1 unchanged" in stock.run("scan").text
    with closing(sqlite3.connect(stock.root / ".catalog/hashes.sqlite")) as cache:
        assert cache.execute("pragma journal_mode").fetchone() == (journal,)


def test_sqlite_takes_the_address_of_a_file_on_a_share(tmp_path):
    address = original("sqlite_uri")(PureWindowsPath(f"/{tmp_path}/a #1.db"))  # Linux reads `//` as `/`.
    with closing(sqlite3.connect(address, uri=True)) as database:
        database.execute("create table t (n)")
    assert (tmp_path / "a #1.db").exists()


def hold_open(monkeypatch, name, refusals):
    def replace(origin, target, real=os.replace, left=iter(range(refusals))):  # noqa: B008
        if os.path.basename(target) == name and next(left, None) is not None:
            refusal = PermissionError(13, "Access is denied")
            refusal.winerror = 5
            raise refusal
        real(origin, target)

    monkeypatch.setattr(os, "replace", replace)


def test_a_file_that_is_open_for_a_moment_is_replaced(stock, monkeypatch):
    hold_open(monkeypatch, "stock.csv", 2)
    stock.open().save("stock", {"qty": [2]})
    assert stock.read("data/stock.csv") == "qty\n2\n"


def test_a_file_that_stays_open_is_named_and_kept(stock, monkeypatch):
    hold_open(monkeypatch, "stock.csv", 100)
    patch(monkeypatch, "replace_pauses", (0, 0))
    with pytest.raises(CatalogError, match=r"stock\.csv.*open in another program"):
        stock.open().save("stock", {"qty": [2]})
    assert os.listdir(stock.root / "data") == ["stock.csv"]
    assert stock.read("data/stock.csv") == "qty\n1\n"
