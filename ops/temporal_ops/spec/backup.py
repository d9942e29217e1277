"""Where backups go, when they are taken and how long they stay."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from temporal_ops.spec.base import Duration, Model, Text, shape
from temporal_ops.spec.secrets import SecretRef

NO_BACKUPS = "none"
_BUCKET_ADDRESS = r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[^/\s?#]+)*"


def _cron(text: str) -> str:
    hint = 'write minute, hour, day, month and weekday, like "0 2 * * *"'
    if len(text.split()) != 5:
        raise ValueError(f"{text!r} does not have five fields; {hint}")
    try:
        next(CronSim(text, datetime.now(UTC)))
    except (CronSimError, StopIteration):
        raise ValueError(f"{text!r} names no time; {hint}") from None
    return " ".join(text.split())


Cron = Annotated[Text, AfterValidator(_cron)]


class Backup(Model):
    """Backups of both databases. A bundled database also archives its WAL there, for recovery to any instant."""

    destination: Text
    """`s3://BUCKET/PREFIX`, or for a local cluster a folder. One destination serves one cluster."""
    schedule: Cron = "0 2 * * *"
    """When a backup is taken: five cron fields, in UTC. A missed one is made up for."""
    keep: Duration = Field(timedelta(days=30), gt=timedelta(0))
    """How far back a restore can go. The newest backup stays, however old it is."""
    verify_schedule: Cron | None = None
    """When the newest backup is verified, likewise in UTC. Unset: only when you run `backup verify`."""
    endpoint: Text | None = Field(
        None, pattern=shape(r"^https?://[^@\s]+$", "write http:// or https:// and a host, with no user or password")
    )
    """Address of an S3-compatible store. Unset: AWS."""
    region: Text | None = None
    """The bucket's region."""
    access_key: SecretRef | None = None
    """The access key's id. Unset: the AWS_* variables, or the machine's role."""
    secret_key: SecretRef | None = None
    """The access key's secret."""
    encryption: Literal["AES256", "aws:kms"] | None = None
    """Encryption that the store is asked for. Unset: the bucket's own default."""
    kms_key: Text | None = None
    """With `aws:kms`: the key's id. Unset: the account's default key."""

    @property
    def folder(self) -> Path | None:
        return None if self.destination.startswith("s3://") else Path(self.destination)

    @field_validator("destination")
    @classmethod
    def _bucket_or_folder(cls, destination: str, info: ValidationInfo) -> str:
        if re.fullmatch(_BUCKET_ADDRESS, destination.rstrip("/")):
            return destination.rstrip("/")
        if re.match(r"(?i)s3:|[a-z0-9]+://", destination):
            raise ValueError("write s3://BUCKET/PREFIX, with the bucket's name in lower case, or a folder's path")
        beside: Path = (info.context or {}).get("folder", Path())
        return str((beside / Path(destination).expanduser()).absolute())

    @model_validator(mode="after")
    def _settings_are_used(self) -> Self:
        if self.folder and (self.endpoint or self.region or self.access_key or self.secret_key or self.encryption):
            raise ValueError("endpoint, region, keys and encryption are used only with an s3:// destination")
        if (self.access_key is None) != (self.secret_key is None):
            raise ValueError("accessKey and secretKey go together")
        if self.kms_key and self.encryption != "aws:kms":
            raise ValueError("kmsKey needs `encryption: aws:kms`")
        return self


def _none_by_name(given: object) -> object:
    if given == NO_BACKUPS:
        return None
    if isinstance(given, str | bool):
        raise ValueError(f"write `backup: {{destination: ...}}`, or `backup: {NO_BACKUPS}`")
    return given


OptionalBackup = Annotated[
    Backup | None, BeforeValidator(_none_by_name, json_schema_input_type=Backup | Literal["none"] | None)
]
