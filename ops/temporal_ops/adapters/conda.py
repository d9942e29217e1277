"""Programs from conda-forge."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from temporal_ops.adapters.cache import cache_root, cached
from temporal_ops.adapters.waiting import run_blocking
from temporal_ops.errors import OpsError, Refused


@dataclass(frozen=True)
class CondaProgram:
    name: str
    packages: tuple[str, ...]

    @property
    def override(self) -> str:
        """The environment variable that names a folder with the user's own copy."""
        return f"TEMPORAL_OPS_{self.name.upper().replace('-', '_')}_BIN"

    def location(self, executable: str) -> Path:
        """Where `executable` is or will be. Fetches nothing."""
        own = os.environ.get(self.override)
        return (Path(own).absolute() if own else cache_root() / self._entry / "bin") / executable

    def path(self, executable: str) -> Path:
        """Where `executable` is, after fetching it if this is its first use."""
        if not os.environ.get(self.override):
            cached(self._entry, f"Fetching {', '.join(self.packages)}", self._fill)
        if not os.access(found := self.location(executable), os.X_OK):
            raise Refused(f"{found} is missing; correct or unset {self.override}")
        return found

    @property
    def _entry(self) -> str:
        return f"{self.name}-{hashlib.sha256(' '.join(self.packages).encode()).hexdigest()[:8]}"

    def _fill(self, folder: Path) -> None:
        try:
            run_blocking(install(self.packages, folder))
        except Exception as error:  # rattler's errors share no base class.
            raise OpsError(
                f"cannot fetch {self.name} from conda-forge into {folder}: {error}\n"
                f"To use your own copy, set {self.override} to the folder that holds it."
            ) from None


async def install(packages: tuple[str, ...], folder: Path, runs_in: str | None = None) -> None:
    """`runs_in` is where the folder will be unpacked on another machine."""
    import rattler

    downloads = cache_root() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, folder, cache_dir=downloads / "packages", show_progress=False, alternative_target_prefix=runs_in
    )


POSTGRES = CondaProgram("postgres", ("postgresql 18.*",))
GO = CondaProgram("go", ("go-nocgo 1.26.*",))
TASK = CondaProgram("task", ("go-task 3.*",))
