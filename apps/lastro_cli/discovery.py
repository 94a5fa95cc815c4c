"""Finding a package's modules by name, so that a new command or benchmark is just a new file."""

import pkgutil
from importlib import import_module
from types import ModuleType


def names_in(package: str) -> list[str]:
    modules = pkgutil.iter_modules(import_module(package).__path__)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


def load(package: str, name: str) -> ModuleType:
    return import_module(f"{package}.{name}")
