"""Where closed workflows are kept past their retention."""

from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator, model_validator

from temporal_ops.spec.base import Model, Text, shape


class ArchivalStore(Model):
    destination: Text
    """`s3://bucket/prefix`, or a folder that every server can write to, as a path or a `file://` address."""
    region: Text | None = None
    """The bucket's region. Unset: us-east-1. Credentials are the servers' own: AWS_* variables or a role."""
    endpoint: Text | None = Field(None, pattern=shape(r"^https?://", "begin with http:// or https://"))
    """Address of an S3-compatible store. Unset: AWS."""

    @property
    def is_folder(self) -> bool:
        return self.destination.startswith("file://")

    @field_validator("destination")
    @classmethod
    def _as_uri(cls, destination: str, info: ValidationInfo) -> str:
        if "://" not in destination:
            folder: Path = (info.context or {}).get("folder", Path())
            return (folder / Path(destination).expanduser()).absolute().as_uri()
        parts = urlsplit(destination)
        if not ((parts.scheme == "s3" and parts.netloc) or destination.startswith("file:///")):
            raise ValueError("write s3://BUCKET/PREFIX, file:///FOLDER or a folder's path")
        return destination.rstrip("/")

    @model_validator(mode="after")
    def _settings_are_used(self) -> Self:
        if self.is_folder and (self.region or self.endpoint):
            raise ValueError("region and endpoint are used only with an s3:// destination")
        return self
