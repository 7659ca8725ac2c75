"""Makes saved state that is not as it should be."""

import zlib


def altered(value, path, new):
    if not (path and isinstance(value, dict | list | tuple) and value):
        return new
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = keys[path[0] % len(keys)]
    changed = dict(value) if isinstance(value, dict) else list(value)
    changed[key] = altered(value[key], path[1:], new)
    return changed


def sealed(body, version=1):
    data = b"\x89IINFO\r\n" + version.to_bytes(2, "little") + body
    return data + zlib.crc32(data).to_bytes(4, "little")
