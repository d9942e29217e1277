"""Reads barman's files back: side by side, checked, and in flat memory."""

import gzip
import shutil
import subprocess
import tempfile
import threading
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import Any

import zstandard

from temporal_ops.adapters.backup.offline import ENVIRONMENT, DataDirectory
from temporal_ops.adapters.backup.store import CHUNK_BYTES, Damaged, Store
from temporal_ops.adapters.backup.tether import as_owner
from temporal_ops.adapters.command import CommandFailed
from temporal_ops.core.backup.records import StoredFile
from temporal_ops.core.backup.wal import SEGMENT_BYTES, StoredObject

_AT_ONCE = 4
_SEGMENTS_AHEAD = 32
# With a pipeful at a time on both sides, tar writes one while we decompress the next.
_PIPE_BYTES = 1 << 16
_WHOLE_PIPEFULS = {"TAR_OPTIONS": f"--blocking-factor={_PIPE_BYTES // 512} --read-full-records"}
_SPOOL = "temporal-ops-spool"
# To PostgreSQL, exit code 1 means that the archive ends here, and 255 that it must stop.
RESTORE_COMMAND = (
    f"while test -e {_SPOOL}/%f.coming; do sleep 0.01; done; test -e {_SPOOL}/%f.failed && exit 255; "
    f"test -e {_SPOOL}/%f || exit 1; case %f in *.history) cp {_SPOOL}/%f %p;; *) mv {_SPOOL}/%f %p;; esac"
)


def _decompressed(key: str, source: Any) -> Any:
    if key.endswith(".zst"):
        return zstandard.ZstdDecompressor().stream_reader(source, read_size=CHUNK_BYTES, closefd=False)
    return gzip.GzipFile(fileobj=source) if key.endswith(".gz") else source


def extract(store: Store, files: Sequence[StoredFile], data: DataDirectory) -> None:
    def extract_part(file: StoredFile) -> None:
        with store.checked(file) as source, tempfile.TemporaryFile() as errors:
            tar = subprocess.Popen(
                ["tar", "-x", "--no-same-owner", "-f", "-"],
                cwd=data.path,
                env=ENVIRONMENT | _WHOLE_PIPEFULS,
                stdin=subprocess.PIPE,
                stderr=errors,
                **as_owner(data.owner),
            )
            assert tar.stdin
            # tar may leave before it has read the padding; its exit code tells.
            with suppress(BrokenPipeError), tar:
                shutil.copyfileobj(_decompressed(file.key, source), tar.stdin, _PIPE_BYTES)
            if tar.wait():
                errors.seek(0)
                raise CommandFailed("tar", tar.returncode, errors.read().decode(errors="replace"))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(extract_part, files))


@contextmanager
def feeding_wal(store: Store, files: Sequence[StoredObject], data: DataDirectory, unpaced: int) -> Iterator[None]:
    """Keeps a few files ahead of `RESTORE_COMMAND`. PostgreSQL reads the first `unpaced` out of order."""
    spool = data.path / _SPOOL
    spool.mkdir()
    data.give(spool)
    for file in files:
        (spool / f"{file.name}.coming").touch()
    done = threading.Event()

    def fetch(index: int, file: StoredObject) -> None:
        earlier = [spool / files[index - _SEGMENTS_AHEAD].name] if index - _SEGMENTS_AHEAD >= unpaced else []
        while any(path.with_suffix(".coming").exists() or path.exists() for path in earlier) and not done.wait(0.02):
            pass
        if done.is_set():
            return
        marker = spool / f"{file.name}.coming"
        try:
            content = _read_wal(store, file)
            with (spool / file.name).open("wb") as copy:
                # A segment that was closed on a timer is mostly zeros, which need no disk.
                copy.write(content[: _used_bytes(content)])
                copy.truncate(len(content))
            data.give(spool / file.name)
        except Exception:
            marker.rename(spool / f"{file.name}.failed")
            raise
        marker.unlink()

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        fetches = [pool.submit(fetch, index, file) for index, file in enumerate(files)]
        try:
            yield
        except Exception as error:
            if "exit code 255" in str(error) and (cause := _first_failure(fetches)):
                raise cause from None
            raise
        finally:
            done.set()
    shutil.rmtree(spool)


def _read_wal(store: Store, file: StoredObject) -> bytes:
    damaged = Damaged(f"WAL file {file.key} is truncated or corrupt; restore to an earlier --time, or a --backup")
    try:
        content: bytes = _decompressed(file.key, BytesIO(store.read(file.key))).read()
    except (zstandard.ZstdError, zlib.error, gzip.BadGzipFile, EOFError):
        raise damaged from None
    if len(content) != SEGMENT_BYTES and not file.name.endswith(".history"):
        raise damaged
    return content


def _used_bytes(content: bytes) -> int:
    zeros = bytes(1 << 16)
    used = len(content)
    while content.endswith(zeros, 0, used):
        used -= len(zeros)
    return used


def _first_failure(fetches: Sequence[Future[None]]) -> BaseException | None:
    return next((error for fetch in fetches if fetch.done() and (error := fetch.exception())), None)
