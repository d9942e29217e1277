"""Where the Temporal server's binaries come from."""

from typing import Literal, Self

from pydantic import model_validator

from temporal_ops.spec.base import Model, SpecPath, Text

RELEASES_URL = "https://github.com/temporalio/temporal/releases/download"


class ServerSource(Model):
    source: Literal["build", "release", "folder"] = "build"
    """Build from the Go module, download Temporal's release archive, or use your own binaries."""
    folder: SpecPath | None = None
    """With `folder`: holds temporal-server and temporal-sql-tool, directly or in a subfolder named for each version."""
    mirror: Text = RELEASES_URL
    """With `release`: the address under which `v<version>/checksums.txt` and the archives are served."""

    @model_validator(mode="after")
    def _settings_are_used(self) -> Self:
        if (self.source == "folder") != (self.folder is not None):
            raise ValueError("`source: folder` and `folder: PATH` go together")
        if self.source != "release" and self.mirror != RELEASES_URL:
            raise ValueError("a mirror is used only with `source: release`")
        return self
