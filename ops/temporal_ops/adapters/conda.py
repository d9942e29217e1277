"""Programs from conda-forge."""

import asyncio
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from temporal_ops.adapters.cache import cache_root, cached
from temporal_ops.errors import OpsError, Refused


@dataclass(frozen=True)
class CondaProgram:
    name: str
    packages: tuple[str, ...]

    @property
    def override(self) -> str:
        """The environment variable that names a folder with the user's own copy."""
        return f"TEMPORAL_OPS_{self.name.upper().replace('-', '_')}_BIN"

    def path(self, executable: str) -> Path:
        """Where `executable` is, after fetching it if this is its first use."""
        if own := os.environ.get(self.override):
            found = Path(own).absolute() / executable
            if not os.access(found, os.X_OK):
                raise Refused(f"{found} is missing; correct or unset {self.override}")
            return found
        pins = hashlib.sha256(" ".join(self.packages).encode()).hexdigest()[:8]
        return cached(f"{self.name}-{pins}", f"Fetching {', '.join(self.packages)}", self._fill) / "bin" / executable

    def _fill(self, folder: Path) -> None:
        try:
            # In a thread, because the caller may be inside an event loop already.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, install(self.packages, folder)).result()
        except Exception as error:  # rattler's errors share no base class.
            raise OpsError(
                f"cannot fetch {self.name} from conda-forge into {folder}: {error}\n"
                f"To use your own copy, set {self.override} to the folder that holds it."
            ) from None


async def install(packages: tuple[str, ...], folder: Path) -> None:
    import rattler

    downloads = cache_root() / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder, cache_dir=downloads / "packages", show_progress=False)


POSTGRES = CondaProgram("postgres", ("postgresql 18.*",))
GO = CondaProgram("go", ("go-nocgo 1.26.*",))
TASK = CondaProgram("task", ("go-task 3.*",))
