"""A long cable, for kernels without netem: what enters one TAP device leaves the other so many milliseconds later.

    delay_line.py NEAR FAR MILLISECONDS

It makes both devices in its own network namespace, prints a line, and runs until it is killed.
"""

import collections
import contextlib
import fcntl
import os
import select
import struct
import sys
import time

# From linux/if_tun.h.
TUNSETIFF = 0x400454CA
TAP_WITHOUT_HEADER = 0x1002


def make_tap(name: str) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH", name.encode(), TAP_WITHOUT_HEADER))
    return descriptor


def carry(ends: list[int], seconds: float) -> None:
    on_the_wire: collections.deque[tuple[float, int, bytes]] = collections.deque()
    while True:
        timeout = max(0.0, on_the_wire[0][0] - time.monotonic()) if on_the_wire else None
        for end in select.select(ends, [], [], timeout)[0]:
            on_the_wire.append((time.monotonic() + seconds, sum(ends) - end, os.read(end, 1 << 16)))
        while on_the_wire and on_the_wire[0][0] <= time.monotonic():
            with contextlib.suppress(OSError):  # a device that is down loses its frames
                os.write(*on_the_wire.popleft()[1:])


if __name__ == "__main__":
    taps = [make_tap(name) for name in sys.argv[1:3]]
    print("ready", flush=True)
    carry(taps, float(sys.argv[3]) / 1000)
