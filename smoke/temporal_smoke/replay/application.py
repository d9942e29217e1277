"""Imports the user's workflows and data converter."""

import importlib
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from temporalio import workflow
from temporalio.converter import DataConverter

from temporal_smoke.results import CannotRun


@dataclass(frozen=True)
class Application:
    """Each source is a module or a .py file, with `:NAME` after it to pick one thing from it."""

    sources: tuple[str, ...]
    converter_source: str | None = None
    sandboxed: bool = True

    def workflows(self) -> dict[str | None, type]:
        """By workflow type. None is the dynamic workflow, which takes every other type."""
        found: dict[str | None, type] = {}
        for source in self.sources:
            if not (definitions := _definitions(_load(source))):
                raise CannotRun(f"{source} has no class marked @workflow.defn; name the module that defines them")
            for name, cls in definitions:
                if (other := found.setdefault(name, cls)) is not cls:
                    raise CannotRun(
                        f"{_named(other)} and {_named(cls)} both define workflow type {name!r}; "
                        "name the one that you deploy as MODULE:CLASS"
                    )
        return found

    def converter(self) -> DataConverter:
        if self.converter_source is None:
            return DataConverter.default
        found = _load(self.converter_source, call=True)
        if not isinstance(found, DataConverter):
            raise CannotRun(
                f"{self.converter_source} is a {type(found).__name__}; "
                "name a DataConverter, or a function that returns one, as MODULE:NAME"
            )
        return found


def _definitions(found: Any) -> list[tuple[str | None, type]]:
    if inspect.ismodule(found):
        found = list(vars(found).values())
    classes = [cls for cls in (found if isinstance(found, list | tuple) else [found]) if inspect.isclass(cls)]
    # The SDK has no public way to ask a class for its workflow type.
    return [(defined.name, cls) for cls in classes if (defined := workflow._Definition.from_class(cls))]


def _named(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _load(source: str, call: bool = False) -> Any:
    place, _, attribute = source.partition(":")
    root, module = _locate(Path(place)) if place.endswith(".py") else (Path.cwd(), place)
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    try:
        found = importlib.import_module(module)
        found = getattr(found, attribute) if attribute else found
        return found() if call and inspect.isfunction(found) else found
    except (Exception, SystemExit) as error:
        cure = ""
        if isinstance(error, ModuleNotFoundError):
            cure = "\nRun from the project's root, with temporal-ops installed beside the application's own packages."
        raise CannotRun(f"cannot import {source}: {type(error).__name__}: {error}{cure}") from None


def _locate(file: Path) -> tuple[Path, str]:
    """The sandbox imports a workflow's module again by name, so a file needs a name that leads to it."""
    if not file.is_file():
        raise CannotRun(f"{file} does not exist")
    file = file.resolve()
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    # The file may also import its project's packages from the working folder.
    sys.path.append(str(Path.cwd()))
    return root, ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
