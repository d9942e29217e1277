"""Derived files. Each module here has `files()`, which maps repository paths to their content."""

import importlib
import pkgutil
from collections.abc import Sequence


def module_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def generated_files(names: Sequence[str]) -> dict[str, str]:
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return {path: text for module in modules if hasattr(module, "files") for path, text in module.files().items()}
