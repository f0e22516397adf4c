"""Gives freed memory back to the system. glibc keeps it, so one large `apply` would set the server's size for good."""

import asyncio
import ctypes
import platform

TRIM_EVERY = 10


async def trim_for_ever() -> None:
    if platform.libc_ver()[0] != "glibc":
        await asyncio.Future()
    trim = ctypes.CDLL(None).malloc_trim
    while True:
        await asyncio.sleep(TRIM_EVERY)
        await asyncio.to_thread(trim, 0)
