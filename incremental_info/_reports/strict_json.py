"""JSON that every parser accepts."""

import json
import math


def _finite(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value


def strict_json(value: object) -> str:
    """Infinity becomes the string "Infinity", and NaN becomes null."""
    return json.dumps(_finite(value), allow_nan=False)
