"""What service.py does, by hand. Its hold is GApplication's, which has no name or timeout."""

import os
import signal
import socket
import sys
import time

from gi.repository import Gio, GLib


def notify(text):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.sendto(text, os.environ["NOTIFY_SOCKET"])


def serve(hooks):
    loop = GLib.MainLoop()
    GLib.unix_signal_add(GLib.PRIORITY_DEFAULT, signal.SIGTERM, loop.quit)
    notify(b"READY=1")
    loop.run()
    notify(b"STOPPING=1")
    return not all([hook() for hook in reversed(hooks)])


async def serve_on_asyncio(hooks):
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    notify(b"READY=1")
    await stopping.wait()
    notify(b"STOPPING=1")
    for hook in reversed(hooks):
        await asyncio.wait_for(hook(), 90)


async def hook():
    pass


count = int(sys.argv[1])

if sys.argv[2:] == ["holds"]:
    application = Gio.Application()
    began = time.monotonic_ns()
    for _ in range(count):
        application.hold()
        application.release()
    print((time.monotonic_ns() - began) / count)
elif sys.argv[2:] == ["asyncio"]:
    import asyncio

    asyncio.run(serve_on_asyncio([hook] * count))
else:
    sys.exit(serve([lambda: True for _ in range(count)]))
