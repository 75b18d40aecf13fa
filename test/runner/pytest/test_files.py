"""Which files count as a benchmark's inputs, and when they have changed."""

import os

import pytest

from kernel_lens_runner.files.guard import has_changed, stamp_of
from kernel_lens_runner.files.zones import is_input


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/data/weights.npy", True),
        ("/dev/shm/weights.npy", True),
        ("/usr/src/project/config.json", True),
        ("/usr/share/zoneinfo/UTC", False),
        ("/usr/src/project/.venv/lib/site-packages/a/b.json", False),
        ("/usr/src/project/.git/HEAD", False),
        (os.path.expanduser("~/.triton/cache/a.json"), False),
    ],
)
def test_the_users_files_are_inputs_and_those_of_tools_are_not(path, expected):
    assert is_input(path, ["/usr/src/project"]) == expected


def test_new_contents_are_seen_under_the_old_size_and_time(tmp_path):
    file, replacement = tmp_path / "sizes", tmp_path / "new"
    file.write_text("64")
    dependency = {"file": str(file), "stamp": stamp_of(str(file))}
    assert not has_changed(dependency)
    replacement.write_text("60")
    os.utime(replacement, ns=(file.stat().st_atime_ns, file.stat().st_mtime_ns))
    replacement.replace(file)
    assert has_changed(dependency)


def test_a_folder_that_was_only_asked_about_changes_only_by_going(tmp_path):
    dependency = {"file": str(tmp_path), "stamp": "present"}
    (tmp_path / "more").touch()
    assert not has_changed(dependency)
    assert has_changed({**dependency, "file": str(tmp_path / "gone")})
