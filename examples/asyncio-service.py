#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""asyncio-service.py SOCKET: answers each client's line after a second, even during a stop."""

import asyncio
import sys

import gi  # type: ignore

gi.require_version("Gracewell", "1")
from gi.repository import GLib, Gracewell  # type: ignore  # noqa: E402


async def main(path: str) -> int:
    lifecycle = Gracewell.Lifecycle()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        line = await reader.readline()
        try:
            with lifecycle.hold("request"):  # A stop waits for this block.
                lifecycle.set_status("Answering")
                await asyncio.sleep(1)
                writer.write(line.upper())
                await writer.drain()
        except GLib.Error:  # The hold was refused.
            writer.write(b"Too late: the service is stopping\n")
        writer.close()

    async def save(work: Gracewell.Work) -> None:
        await asyncio.sleep(0.1)
        print("Saved")

    server = await asyncio.start_unix_server(answer, path)
    lifecycle.on(Gracewell.Stage.DRAIN, "stop listening", lambda work: server.close())
    lifecycle.on_stop("save", save)
    return int(await lifecycle.run_async())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: asyncio-service.py SOCKET")
    sys.exit(asyncio.run(main(sys.argv[1])))
