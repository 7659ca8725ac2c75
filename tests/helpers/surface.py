"""The package's public names."""

import importlib
import inspect
from pathlib import Path

import incremental_info as ii

PACKAGE = Path(ii.__file__).parent
MODULES = ["batch", "drift", "feature_selection", "metrics", "monitor", "sklearn", "stats"]


def signature(function):
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare))


def public_objects():
    for module in [ii, *(importlib.import_module(f"incremental_info.{name}") for name in MODULES)]:
        for name in module.__all__:
            yield (
                f"{module.__name__}.{name}".removeprefix("incremental_info."),
                getattr(module, name),
            )


def own_members(thing):
    ours = [c for c in getattr(thing, "__mro__", []) if c.__module__.startswith(ii.__name__)]
    return sorted({member for c in ours for member in vars(c) if not member.startswith("_")})
