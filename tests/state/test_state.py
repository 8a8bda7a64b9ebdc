import os
import shutil
import stat
import subprocess
import sys
import time

import pytest
from internals import Cache, StateDirectory, atomic, original, patch


def test_a_failed_write_leaves_the_old_file_and_nothing_else(project):
    target = project.write("a.txt", "old")
    with pytest.raises(ZeroDivisionError), atomic.replacing(target) as temporary:
        temporary.write_text("half")
        raise ZeroDivisionError
    assert [(file.name, file.read_text()) for file in project.root.iterdir()] == [("a.txt", "old")]


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(project):
    real, link = project.write("real.txt", "old"), project.root / "link.txt"
    real.chmod(0o640)
    link.symlink_to(real)
    atomic.write_bytes(link, b"new")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o640)


def test_the_cache_survives_a_move_but_not_a_copy(project, tmp_path):
    StateDirectory(project.root).cache("c").put("key", 1)
    shutil.copytree(project.root, tmp_path / "copy")
    project.root.rename(tmp_path / "moved")
    assert StateDirectory(tmp_path / "moved").cache("c").get("key") == 1
    assert StateDirectory(tmp_path / "copy").cache("c").get("key") is None


def test_the_cache_ignores_itself_in_git(project):
    project.commit()
    StateDirectory(project.root).cache("c").put("key", 1)
    assert project.git("status", "--porcelain") == ""


def test_a_link_in_place_of_the_cache_is_not_followed(project, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "precious").touch()
    (project.root / ".catalog").symlink_to(elsewhere)
    StateDirectory(project.root).cache("c").put("key", 1)
    assert [file.name for file in elsewhere.iterdir()] == ["precious"]


def test_a_damaged_value_is_not_believed(tmp_path):
    Cache(tmp_path / "c").put("key", "the truth")
    (tmp_path / "c").write_bytes((tmp_path / "c").read_bytes().replace(b"the truth", b"fake news"))
    assert Cache(tmp_path / "c").get("key") is None


def test_a_cache_that_cannot_be_opened_works_in_memory(tmp_path):
    cache = Cache(tmp_path / "absent" / "c")
    cache.put("key", [1])
    assert cache.get("key") == [1]


def test_times_spare_a_read_only_once_they_have_settled(project, monkeypatch):
    file, reads, real = project.write("a", "1"), [], original("file_digest")
    patch(monkeypatch, "file_digest", lambda path: reads.append(path) or real(path))
    known = StateDirectory(project.root).hashes
    assert known.content(file) == known.content(file)
    assert len(reads) == 2
    later = time.time_ns() + 3 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert known.content(file) == known.stamp(file)
    assert len(reads) == 3


def test_a_large_file_is_stamped_without_a_read(project, monkeypatch):
    file = project.write("a", "")
    os.truncate(file, 40 << 20)
    later = time.time_ns() + 3 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    patch(monkeypatch, "file_digest", None)
    known = StateDirectory(project.root).hashes
    before = known.stamp(file)
    os.utime(file, (1, 1))
    assert known.stamp(file) != before


def test_a_killed_writer_leaves_no_lock(project):
    script = """if True:
        import os, pathlib, signal
        from catalog_core.state.directory import StateDirectory
        with StateDirectory(pathlib.Path()).lock():
            os.kill(os.getpid(), signal.SIGKILL)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    project.declare("")
    assert "waiting" not in project.spawn("scan", timeout=60).err
