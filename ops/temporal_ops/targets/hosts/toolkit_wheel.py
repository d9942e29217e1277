"""This very toolkit as a wheel, so that hosts run the controller's code whether or not an index has it."""

import hashlib
import importlib.metadata
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import temporal_smoke
from temporal_ops import assets


def read_tree(folder: Path) -> dict[str, bytes]:
    """Its files by relative path, less caches and the bundle, which only a controller uses."""
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    wanted = [path for path in paths if not any(part.startswith(("__pycache__", "bundle", ".")) for part in path.parts)]
    return {path.as_posix(): (folder / path).read_bytes() for path in wanted}


def digest(files: Mapping[str, bytes]) -> str:
    parts = b"".join(name.encode() + hashlib.sha256(content).digest() for name, content in files.items())
    return hashlib.sha256(parts).hexdigest()[:12]


@dataclass(frozen=True)
class ToolkitWheel:
    version: str
    """Ends in a digest of the code, so that pip replaces any other build."""
    files: dict[str, bytes]

    @classmethod
    def of_installed(cls) -> "ToolkitWheel":
        packages = (assets.PACKAGE, Path(temporal_smoke.__file__).parent)
        files = {f"{folder.name}/{name}": data for folder in packages for name, data in read_tree(folder).items()}
        installed = importlib.metadata.distribution("temporal-ops")
        needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in installed.requires or ())
        # The letter keeps pip from reading the digest as a number and dropping its leading zeros.
        version = f"{installed.version.partition('+')[0]}+x{digest({**files, 'needs': needs.encode()})}"
        info = f"temporal_ops-{version}.dist-info"
        metadata = {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: temporal-ops\nVersion: {version}\n{needs}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": installed.read_text("entry_points.txt") or "",
        }
        metadata[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, *metadata, f"{info}/RECORD"])
        return cls(version, files | {name: text.encode() for name, text in metadata.items()})

    @property
    def name(self) -> str:
        return f"temporal_ops-{self.version}-py3-none-any.whl"

    def write(self, folder: Path) -> None:
        with zipfile.ZipFile(folder / self.name, "w", zipfile.ZIP_DEFLATED) as wheel:
            for name, content in self.files.items():
                wheel.writestr(name, content)
