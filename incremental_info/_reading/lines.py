"""Line ends, in whichever of the three styles a file uses."""

import numpy as np

LONGEST_RECORD = 4 << 20


def count_byte(data: bytes | memoryview, byte: bytes) -> int:
    # Several times as fast as `bytes.count`, and it releases the GIL.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte[0]))


def count_lines(data: bytes) -> int:
    return count_byte(data, b"\n") or count_byte(data, b"\r")


def end_of_last_line(data: bytes | bytearray) -> int:
    # A final \r may yet turn out to be half of a \r\n.
    return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, len(data) - 1) + 1
