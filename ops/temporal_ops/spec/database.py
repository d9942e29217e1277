"""Where Temporal's two databases live."""

from typing import Literal, Self

from pydantic import Field, model_validator

from temporal_ops.spec.base import Model, Port, SpecPath, Text
from temporal_ops.spec.secrets import SecretRef

POSTGRES_MAJOR = 18


class DatabaseNames(Model):
    main: Text = "temporal"
    """Holds workflow state."""
    visibility: Text = "temporal_visibility"
    """Holds the rows that list and count calls read."""

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.main == self.visibility:
            raise ValueError("main and visibility must be two databases: their schema versions would collide in one")
        return self


class ExternalDatabase(Model):
    """A PostgreSQL that someone else runs. Both databases must exist and belong to the user."""

    host: Text
    """Host name or address."""
    port: Port = 5432
    """TCP port."""
    user: Text = "temporal"
    """Role that owns both databases."""
    password: SecretRef
    """That role's password."""
    tls: Literal["verify-full", "require", "disable"] = "verify-full"
    """`require` encrypts without checking who answers; `disable` is plaintext."""
    ca_file: SpecPath | None = None
    """PEM file with the CA that signed the database's certificate. Unset: the system's CAs."""
    databases: DatabaseNames = Field(default_factory=DatabaseNames)


class Database(Model):
    """Empty means bundled: PostgreSQL is deployed with the cluster."""

    external: ExternalDatabase | None = None
