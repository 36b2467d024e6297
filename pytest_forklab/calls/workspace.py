"""A run's `tmp_path`: what a recorded step changed there, and how to put that back."""

import base64
import os
import shutil
import stat
from pathlib import Path

from ..errors import ForklabError
from ..records.blobs import Blobs, add_blob
from ..records.call import Json
from .masks import Masks

FIXED_PATH = "/tmp/forklab-workspace"
"""What the model and the records see in place of the real path."""
FOLDER = "/"
"""Stands for a folder where a file has its digest. None stands for something deleted."""
MAX_FILES, MAX_BYTES = 20_000, 200_000_000

Listing = dict[str, os.stat_result]


class Workspace:
    def __init__(self, path: Path, masks: Masks) -> None:
        self.path, self._masks = path, masks
        masks.add(str(path), FIXED_PATH)

    def listing(self) -> Listing:
        found: Listing = {}
        for folder, folders, files in os.walk(self.path):
            for path in (Path(folder, name) for name in (*folders, *files)):
                found[path.relative_to(self.path).as_posix()] = path.lstat()
            if len(found) > MAX_FILES:
                raise ForklabError(f"tmp_path holds over {MAX_FILES:,} files, too many for a recorded step to keep.")
        return found

    def changes(self, before: Listing, blobs: Blobs) -> Json:
        """The keys `files`, `links` and `executable` of a step's line. The files' contents are added to `blobs`."""
        after = self.listing()
        changed = {name: now for name, now in after.items() if _version(now) != _version(before.get(name))}
        regular = {name: now for name, now in changed.items() if stat.S_ISREG(now.st_mode)}
        if (size := sum(now.st_size for now in regular.values())) > MAX_BYTES:
            raise ForklabError(
                f"A recorded step wrote {size / 1e6:,.0f} MB under tmp_path, and the limit is {MAX_BYTES / 1e6:g} MB."
            )
        files: dict[str, str | None] = dict.fromkeys(before.keys() - after.keys())
        files |= {name: FOLDER for name, now in changed.items() if stat.S_ISDIR(now.st_mode)}
        files |= {name: add_blob(blobs, self._masks.hide_bytes((self.path / name).read_bytes())) for name in regular}
        links = {name: str((self.path / name).readlink()) for name, now in changed.items() if stat.S_ISLNK(now.st_mode)}
        executable = sorted(name for name, now in regular.items() if now.st_mode & stat.S_IXUSR)
        extras = {"links": self._masks.hide(links), "executable": executable}
        return {"files": dict(sorted(files.items())), **{key: value for key, value in extras.items() if value}}

    def restore(self, step: Json, blobs: Blobs) -> None:
        for name, digest in step["files"].items():
            # A file is written in place, since the trial may have it open, as it has a database.
            path = self._cleared(name, keep_folder=digest == FOLDER, keep_file=digest not in (None, FOLDER))
            if digest == FOLDER:
                path.mkdir(parents=True, exist_ok=True)
            elif digest:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self._masks.reveal_bytes(base64.b64decode(blobs[digest])))
                if name in step.get("executable", ()):
                    path.chmod(0o755)
        for name, target in self._masks.reveal(step.get("links", {})).items():
            self._cleared(name).symlink_to(target)

    def _cleared(self, name: str, *, keep_folder: bool = False, keep_file: bool = False) -> Path:
        path = self.path / name
        if path.name in ("", "..") or not path.parent.resolve().is_relative_to(self.path):
            raise ForklabError(f"A recorded step names the file {name!r}, which lies outside tmp_path.")
        if path.is_symlink() or (path.is_file() and not (keep_file and os.access(path, os.W_OK))):
            path.unlink()
        elif path.is_dir() and not keep_folder:
            shutil.rmtree(path)
        return path


def _version(status: os.stat_result | None) -> object:
    if status is None or stat.S_ISDIR(status.st_mode):
        return status and FOLDER
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
