"""The cluster folder: its layout, its record and its secrets."""

import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from temporal_ops.adapters.files import write_whole
from temporal_ops.errors import Refused

FORMAT = 1
_RECORD = "cluster.json"
_SUBFOLDERS = ("config", "logs", "run", "secrets", "services", "state")
# An empty database with its first WAL segments, and room to start.
_BYTES_NEEDED = 200_000_000


class Record(BaseModel):
    """The facts that must be known before the database is opened."""

    format: int = FORMAT
    name: str
    postgres_major: int | None
    """None with an external database."""
    port: int
    shards: int
    cluster_name: str
    version: str | None = None
    """None until the schema is complete: before that, the folder holds nobody's data."""
    sealed: bool = False
    """A copy of another cluster, which must never reach that one."""


@dataclass(frozen=True)
class ClusterFolder:
    path: Path

    @property
    def data(self) -> Path:
        """PostgreSQL's data directory."""
        return self.path / "postgres"

    @property
    def dynamic_config(self) -> Path:
        return self.path / "config" / "dynamic.yaml"

    def log(self, service: str) -> Path:
        return self.path / "logs" / f"{service}.log"

    def record(self) -> Record | None:
        file = self.path / _RECORD
        if not file.exists():
            return None
        try:
            record = Record.model_validate_json(file.read_bytes())
        except ValidationError:
            raise Refused(f"{file} is damaged or was written by a newer temporal-ops") from None
        if record.format > FORMAT:
            raise Refused(f"{self.path} was made by a newer temporal-ops; upgrade this one")
        return record

    def save(self, record: Record) -> None:
        write_whole(self.path / _RECORD, record.model_dump_json(indent=2) + "\n")

    def create(self, record: Record) -> None:
        """Safe to repeat. The record goes first: it is what marks the folder as ours."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.save(record)
        self.path.chmod(0o700)
        write_whole(self.path / ".gitignore", "*\n")
        for name in _SUBFOLDERS:
            (self.path / name).mkdir(exist_ok=True)

    def check_usable(self) -> None:
        existing = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not os.access(existing, os.W_OK):
            raise Refused(f"{existing} is read-only; make it writable, or choose another target.local.dir")
        if (free := shutil.disk_usage(existing).free) < _BYTES_NEEDED:
            raise Refused(
                f"the disk of {self.path} is full: {free // 1_000_000} MB are free and "
                f"{_BYTES_NEEDED // 1_000_000} MB are needed; free some, or choose another target.local.dir"
            )
        if not self.record() and (self.data.exists() or any((self.path / name).exists() for name in _SUBFOLDERS)):
            raise Refused(f"{self.path} holds other files and no {_RECORD}; choose an empty target.local.dir")

    def secret(self, name: str) -> str:
        """Empty until `ensure_secret` has made it."""
        file = self.path / "secrets" / name
        return file.read_text("utf-8") if file.exists() else ""

    def ensure_secret(self, name: str) -> str:
        if not self.secret(name):
            write_whole(self.path / "secrets" / name, secrets.token_hex(24), 0o600)
        return self.secret(name)

    def delete(self) -> None:
        """Removes only what we made, and the record last, so that an interrupted deletion can be repeated."""
        if (record := self.record()) is None:
            return
        self.save(record.model_copy(update={"version": None}))
        for folder in (self.data, *self.path.glob(f"{self.data.name}.*/"), *(self.path / name for name in _SUBFOLDERS)):
            if folder.exists():
                shutil.rmtree(folder)
        (self.path / ".gitignore").unlink(missing_ok=True)
        (self.path / _RECORD).unlink()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Locks the folder itself. Folders made only to be locked are removed again."""
        missing = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            cause = "it is read-only" if error.errno in (errno.EROFS, errno.EACCES) else error.strerror
            raise Refused(f"cannot use {self.path}: {cause}; choose another target.local.dir") from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise Refused(f"another temporal-ops is changing the cluster in {self.path}; wait for it") from None
        try:
            yield
        finally:
            for folder in dict.fromkeys([self.path, *missing]):
                with suppress(OSError):
                    folder.rmdir()
            os.close(descriptor)
