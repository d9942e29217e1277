"""References to secrets. A spec never holds their values."""

import os
from typing import Self

from pydantic import model_validator

from temporal_ops.errors import Refused
from temporal_ops.spec.base import Model, SpecPath, Text


class SecretRef(Model):
    env: Text | None = None
    """Name of an environment variable that holds the value."""
    file: SpecPath | None = None
    """File that holds the value. A final line break is ignored."""
    secret: Text | None = None
    """Name of a Kubernetes Secret that holds the value."""
    key: Text = "password"
    """Key inside that Secret."""

    @model_validator(mode="before")
    @classmethod
    def _not_the_value(cls, given: object) -> object:
        if not isinstance(given, dict | SecretRef):
            raise ValueError("a spec holds no secret values; write {env: NAME}, {file: PATH} or {secret: NAME}")
        return given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.env, self.file, self.secret].count(None) != 2:
            raise ValueError("give exactly one of env, file and secret")
        return self

    def read(self) -> str:
        """The value of an `env` or `file` reference. The Kubernetes target reads `secret` references itself."""
        if self.env:
            source, value = f"environment variable {self.env}", os.environ.get(self.env, "")
        elif self.file:
            try:
                source, value = f"file {self.file}", self.file.read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError) as error:
                reason = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
                raise Refused(f"cannot read the secret in {self.file}: {reason}") from None
        else:
            raise Refused(f"{{secret: {self.secret}}} works only on Kubernetes; use {{env: NAME}} or {{file: PATH}}")
        if not value:
            raise Refused(f"the {source} should hold a secret, but is empty or unset")
        return value
