"""The destination of backups, always reached as S3. A folder gets a private S3 server for as long as it is open."""

import hashlib
import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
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


class Store:
    """Keys are relative to the destination."""

    def __init__(self, settings: Backup, url: str, endpoint: str | None, keys: Mapping[str, str]) -> None:
        self.settings, self.url, self.endpoint, self._keys = settings, url, endpoint, keys
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._encryption: dict[str, Any] = {
            name: value
            for name, value in (("ServerSideEncryption", settings.encryption), ("SSEKMSKeyId", settings.kms_key))
            if value
        }
        options: dict[str, Any] = {"connect_timeout": 10, "retries": {"mode": "standard"}, **_CHECKSUMS}
        with self._explained():
            session = boto3.Session(keys.get(KEY_ID), keys.get(KEY_SECRET), region_name=settings.region)
            self._client = session.client("s3", endpoint_url=endpoint, config=Config(**options))

    @property
    def environment(self) -> dict[str, str]:
        """What another program needs, beyond our own environment, to reach the store."""
        environment = {f"AWS_{name.upper()}": value for name, value in _CHECKSUMS.items()}
        if self.settings.region:
            environment["AWS_DEFAULT_REGION"] = self.settings.region
        # A session token in our environment belongs to other keys.
        return environment | ({**self._keys, "AWS_SESSION_TOKEN": ""} if self._keys else {})

    def objects(self, under: str = "", after: str = "") -> list[StoredObject]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=self._prefix + under, StartAfter=self._prefix + after if after else ""
        )
        with self._explained():
            found = [each for page in pages for each in page.get("Contents", [])]
        listed = [StoredObject(o["Key"].removeprefix(self._prefix), o["Size"], o["LastModified"]) for o in found]
        return sorted(listed, key=lambda stored: stored.key)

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

    def write(self, key: str, content: IO[bytes]) -> None:
        with self._explained():
            self._client.upload_fileobj(content, self._bucket, self._prefix + key, ExtraArgs=self._encryption)
        self.flush(key)

    def flush(self, key: str) -> None:
        """A folder's server does not sync what it writes."""
        if folder := self.settings.folder:
            for path in (Path(key), *Path(key).parents):
                descriptor = os.open(folder / path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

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
                raise Damaged(f"{self.settings.destination}/{key} is missing; choose another backup") from None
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
            raise Unreachable(f"cannot reach {where}: {error}") from None


@contextmanager
def open_store(settings: Backup, keys: Mapping[str, str], *, create: bool = False) -> Iterator[Store]:
    """Only `create` makes a missing folder: to a reader, that is a wrong path or a disk that is not mounted."""
    if settings.folder is None:
        yield Store(settings, settings.destination, settings.endpoint, keys)
        return
    if create:
        settings.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    elif not settings.folder.is_dir():
        raise OpsError(f"the backup folder {settings.folder} does not exist; mount it, or correct backup.destination")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    keys = {KEY_ID: secrets.token_hex(10), KEY_SECRET: secrets.token_hex(20)}
    with serve_folder(settings.folder, port, keys):
        yield Store(settings, f"s3://{_FOLDER_BUCKET}", f"http://127.0.0.1:{port}", keys)


@contextmanager
def serve_folder(folder: Path, port: int, keys: Mapping[str, str]) -> Iterator[None]:
    """Serves the folder on loopback, as the bucket `backups`."""
    # No cache of listings: other servers write to the same folder.
    arguments = ["serve", "s3", ":combine:", "--addr", f"127.0.0.1:{port}", "--dir-cache-time", "0s", "--etag-hash", ""]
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
            yield
