"""The destination of backups: a bucket, or a folder."""

import errno
import hashlib
import os
import secrets
import shutil
import socket
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from temporal_ops.adapters import conda
from temporal_ops.adapters.backup.tether import tethered
from temporal_ops.adapters.command import last_lines
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.backup.records import StoredFile
from temporal_ops.core.backup.wal import StoredObject
from temporal_ops.errors import OpsError, Unreachable
from temporal_ops.spec.backup import Backup
from temporal_ops.spec.secrets import SecretRef

RCLONE = conda.CondaProgram("rclone", ("rclone 1.73.*",))
KEY_ID, KEY_SECRET = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
CHUNK_BYTES = 1 << 20
_FOLDER_BUCKET = "backups"
_MOST_DELETED_AT_ONCE = 1000
_DENIALS = ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "403")
# Many S3-compatible stores reject the checksum trailers that boto3 sends by default.
_CHECKSUMS = {"request_checksum_calculation": "when_required", "response_checksum_validation": "when_required"}


def credentials(settings: Backup, read: Callable[[SecretRef], str] = SecretRef.read) -> dict[str, str]:
    """The spec's keys as AWS variables. Empty where the spec leaves them to the machine."""
    if settings.access_key and settings.secret_key:
        return {KEY_ID: read(settings.access_key), KEY_SECRET: read(settings.secret_key)}
    return {}


class Damaged(OpsError):
    """A file in the store is not what was written there."""


class StoreUnreachable(Unreachable):
    """Says nothing about what the store holds."""


class HashingReader:
    def __init__(self, source: Any) -> None:
        self._source, self._hash, self._size = source, hashlib.sha256(), 0

    def read(self, size: int = -1) -> bytes:
        chunk: bytes = self._source.read(size if size >= 0 else None)
        self._hash.update(chunk)
        self._size += len(chunk)
        return chunk

    def finish(self, key: str) -> StoredFile:
        while self.read(CHUNK_BYTES):
            pass
        return StoredFile(key=key, size=self._size, sha256=self._hash.hexdigest())


@dataclass(frozen=True)
class S3Address:
    """How another program reaches a store."""

    url: str
    endpoint: str | None
    environment: dict[str, str] = field(repr=False)


class Store(ABC):
    """Keys are relative to the destination."""

    def __init__(self, settings: Backup) -> None:
        self.settings = settings

    @abstractmethod
    def objects(self, under: str = "", after: str = "") -> list[StoredObject]:
        """Those whose keys start with `under` and sort behind `after`, in order."""

    @abstractmethod
    def write(self, key: str, content: IO[bytes]) -> None:
        """All of it, durably, or nothing."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None: ...

    @abstractmethod
    def as_s3(self, under: str) -> AbstractContextManager[S3Address]:
        """For a program that writes `under` that prefix."""

    @abstractmethod
    def _opened(self, key: str) -> AbstractContextManager[HashingReader]: ...

    def read(self, key: str) -> bytes:
        with self._opened(key) as body:
            return body.read()

    def fingerprint(self, key: str) -> StoredFile:
        with self._opened(key) as body:
            return body.finish(key)

    @contextmanager
    def checked(self, file: StoredFile) -> Iterator[HashingReader]:
        """A stream that is held to its recorded hash. Damage wins over any error that it caused in the reader."""
        damaged = Damaged(f"{self.settings.destination}/{file.key} is truncated or corrupt; choose another backup")
        with self._opened(file.key) as body:
            try:
                yield body
            except (BotoCoreError, ClientError):
                raise
            except Exception:
                if body.finish(file.key) != file:
                    raise damaged from None
                raise
            if body.finish(file.key) != file:
                raise damaged

    def _missing(self, key: str) -> Damaged:
        return Damaged(f"{self.settings.destination}/{key} is missing; choose another backup")


class BucketStore(Store):
    def __init__(self, settings: Backup, keys: Mapping[str, str]) -> None:
        super().__init__(settings)
        self._keys = keys
        self._bucket, _, prefix = settings.destination.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._encryption: dict[str, Any] = {
            name: value
            for name, value in (("ServerSideEncryption", settings.encryption), ("SSEKMSKeyId", settings.kms_key))
            if value
        }
        options: dict[str, Any] = {"connect_timeout": 10, "retries": {"mode": "standard"}, **_CHECKSUMS}
        with self._explained():
            session = boto3.Session(keys.get(KEY_ID), keys.get(KEY_SECRET), region_name=settings.region)
            self._client = session.client("s3", endpoint_url=settings.endpoint, config=Config(**options))

    @contextmanager
    def as_s3(self, under: str) -> Iterator[S3Address]:
        yield S3Address(self.settings.destination, self.settings.endpoint, _variables(self._keys, self.settings.region))

    def objects(self, under: str = "", after: str = "") -> list[StoredObject]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=self._prefix + under, StartAfter=self._prefix + after if after else ""
        )
        with self._explained():
            found = [each for page in pages for each in page.get("Contents", [])]
        listed = [StoredObject(o["Key"].removeprefix(self._prefix), o["Size"], o["LastModified"]) for o in found]
        return sorted(listed, key=lambda stored: stored.key)

    def write(self, key: str, content: IO[bytes]) -> None:
        with self._explained():
            self._client.upload_fileobj(content, self._bucket, self._prefix + key, ExtraArgs=self._encryption)

    def delete(self, keys: Iterable[str]) -> None:
        named: list[Any] = [{"Key": self._prefix + key} for key in keys]
        for start in range(0, len(named), _MOST_DELETED_AT_ONCE):
            with self._explained():
                batch = named[start : start + _MOST_DELETED_AT_ONCE]
                errors = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": batch}).get("Errors")
            if errors:
                raise OpsError(f"the backup store would not delete {errors[0]['Key']}: {errors[0]['Message']}")

    @contextmanager
    def _opened(self, key: str) -> Iterator[HashingReader]:
        with self._explained():
            try:
                body = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"]
            except self._client.exceptions.NoSuchKey:
                raise self._missing(key) from None
            try:
                yield HashingReader(body)
            finally:
                body.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        where = f"the backup store {self.settings.destination}"
        try:
            yield
        except NoCredentialsError:
            raise OpsError(f"there are no credentials for {where}; set backup.accessKey and secretKey") from None
        except ClientError as error:
            code = error.response["Error"].get("Code")
            if code in _DENIALS:
                raise OpsError(f"{where} refused the credentials ({code}); check them and what they may do") from None
            if code == "NoSuchBucket":
                raise OpsError(f"{where} has no bucket {self._bucket}; create it, or correct the name") from None
            raise OpsError(f"{where} failed, perhaps because it is full: {error}") from None
        except (BotoCoreError, Boto3Error) as error:
            raise StoreUnreachable(f"cannot reach {where}: {error}") from None


class FolderStore(Store):
    """The same layout in plain files."""

    def __init__(self, settings: Backup, folder: Path) -> None:
        super().__init__(settings)
        self._folder = folder

    def objects(self, under: str = "", after: str = "") -> list[StoredObject]:
        found = []
        with self._explained():
            for parent, _, names in os.walk(self._folder / under.rpartition("/")[0], onerror=_unless_gone):
                for path in (Path(parent, name) for name in names if not name.startswith(".")):
                    key = path.relative_to(self._folder).as_posix()
                    if key.startswith(under) and key > after:
                        with suppress(FileNotFoundError):
                            seen = path.stat()
                            found.append(StoredObject(key, seen.st_size, datetime.fromtimestamp(seen.st_mtime, UTC)))
        return sorted(found, key=lambda stored: stored.key)

    def write(self, key: str, content: IO[bytes]) -> None:
        path = self._folder / key
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
            try:
                with draft.open("wb") as file:
                    shutil.copyfileobj(content, file, CHUNK_BYTES)
                _sync(draft)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            self._sync_with_parents(key)

    def delete(self, keys: Iterable[str]) -> None:
        with self._explained():
            for key in keys:
                (self._folder / key).unlink(missing_ok=True)
                for parent in Path(key).parents[:-1]:
                    with suppress(OSError):
                        (self._folder / parent).rmdir()

    @contextmanager
    def as_s3(self, under: str) -> Iterator[S3Address]:
        """A private server, which does not sync what it writes."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        keys = {KEY_ID: secrets.token_hex(10), KEY_SECRET: secrets.token_hex(20)}
        with self._explained(), serve_folder(self._folder, port, keys) as log:
            try:
                yield S3Address(f"s3://{_FOLDER_BUCKET}", f"http://127.0.0.1:{port}", _variables(keys))
            except OpsError:
                if "no space left on device" in log.read_text("utf-8", "replace"):
                    raise self._full() from None
                raise
            for stored in self.objects(under):
                self._sync_with_parents(stored.key)

    @contextmanager
    def _opened(self, key: str) -> Iterator[HashingReader]:
        with self._explained():
            try:
                file = (self._folder / key).open("rb")
            except FileNotFoundError:
                raise self._missing(key) from None
        with file:
            yield HashingReader(file)

    def _sync_with_parents(self, key: str) -> None:
        for path in (Path(key), *Path(key).parents):
            _sync(self._folder / path)

    def _full(self) -> OpsError:
        return OpsError(f"the disk of the backup folder {self._folder} is full; free some, or shorten backup.keep")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if not self._folder.is_dir():
            raise OpsError(f"the backup folder {self._folder} does not exist; mount it, or correct backup.destination")
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise self._full() from None
            raise OpsError(f"cannot use the backup folder {self._folder}: {error}") from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _variables(keys: Mapping[str, str], region: str | None = None) -> dict[str, str]:
    environment = {f"AWS_{name.upper()}": value for name, value in _CHECKSUMS.items()}
    if region:
        environment["AWS_DEFAULT_REGION"] = region
    # A session token in our environment belongs to other keys.
    return environment | ({**keys, "AWS_SESSION_TOKEN": ""} if keys else {})


@contextmanager
def open_store(settings: Backup, keys: Mapping[str, str], *, create: bool = False) -> Iterator[Store]:
    """Only `create` makes a missing folder: to a reader, that is a wrong path or a disk that is not mounted."""
    if create and settings.folder and not settings.folder.exists():
        settings.folder.mkdir(mode=0o700, parents=True)
        # It often lies beside the spec, in a repository.
        (settings.folder / ".gitignore").write_text("*\n")
    yield FolderStore(settings, settings.folder) if settings.folder else BucketStore(settings, keys)


@contextmanager
def serve_folder(folder: Path, port: int, keys: Mapping[str, str]) -> Iterator[Path]:
    """Serves the folder on loopback, as the bucket `backups`, and yields its log. It misses changes made by others."""
    # Never --dir-cache-time 0s, with which rclone spins and in time stops answering.
    arguments = ["serve", "s3", ":combine:", "--addr", f"127.0.0.1:{port}", "--etag-hash", ""]
    environment = {
        "RCLONE_CONFIG": os.devnull,
        "RCLONE_COMBINE_UPSTREAMS": f"{_FOLDER_BUCKET}=.",
        "RCLONE_AUTH_KEY": f'"{keys[KEY_ID]},{keys[KEY_SECRET]}"',
    }
    with tempfile.NamedTemporaryFile(prefix="temporal-ops-rclone-") as file:
        log = Path(file.name)
        with tethered([RCLONE.path("rclone"), *arguments], cwd=folder, env=environment, log=log, stop="KILL") as server:

            def listens() -> bool:
                if server.poll() is not None:
                    raise OpsError(f"cannot serve the backup folder {folder}:\n{last_lines(log.read_text())}")
                return "Starting s3 server" in log.read_text()

            wait_until(listens, f"rclone to serve {folder}", 120)
            yield log
