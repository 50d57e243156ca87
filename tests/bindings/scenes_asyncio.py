"""scenes_asyncio.py SCENE: what test_asyncio.py plays. It prints what happens."""

import asyncio
import os
import sys
import threading
import time

import gi

gi.require_version("Gracewell", "1")
from gi.repository import GLib, Gracewell  # noqa: E402

Stage, Flags = Gracewell.Stage, Gracewell.HookFlags

# Made before asyncio.run(), which then looks for a SIGINT handler to replace.
lifecycle = Gracewell.Lifecycle()


def say(text):
    print(text, flush=True)


async def say_name(work):
    await asyncio.sleep(0)
    say(work.get_name())


async def wait_for_cancellation(work):
    try:
        say(f"{work.get_name()} waits")
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(0.01)
        say(f"{work.get_name()} cancelled")


async def plain():
    pass


async def stages():
    loop = asyncio.get_running_loop()

    async def start(work):
        await asyncio.sleep(0.02)
        say(f"own loop: {asyncio.get_running_loop() is loop}")

    lifecycle.on(Stage.START, "start", start).set_undo(say_name)
    lifecycle.on(Stage.JOB, "job", wait_for_cancellation)
    lifecycle.on(Stage.RELOAD, "reload", say_name)
    lifecycle.on(Stage.PRE_STOP, "future", lambda work: loop.run_in_executor(None, say, "future"))


async def slow_start():
    lifecycle.on(Stage.START, "start", wait_for_cancellation)


async def failures():
    async def throw(work):
        await asyncio.sleep(0)
        raise ValueError("schema")

    async def cancel_itself(work):
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    lifecycle.on_stop("stall", wait_for_cancellation).set_timeout(100_000)
    lifecycle.on_stop("cut", cancel_itself)
    lifecycle.on_stop("throw", throw)
    lifecycle.connect("hook-failed", lambda _, name, error: say(
        f"{name}: {'timed out' if error.code == Gracewell.Error.TIMED_OUT else error.message}"))


async def concurrent():
    barrier = asyncio.Barrier(100)

    for _ in range(barrier.parties):
        hook = lifecycle.on_stop("meet", lambda work: barrier.wait())
        hook.set_flags(Flags.CONCURRENT)
        hook.set_priority(1)


async def on_a_thread():
    async def tell_thread(work):
        await asyncio.sleep(0)
        say(f"main thread: {threading.current_thread() is threading.main_thread()}")

    lifecycle.on(Stage.JOB, "job", wait_for_cancellation).set_flags(Flags.THREAD)
    lifecycle.on_stop("thread", tell_thread).set_flags(Flags.THREAD)


async def hold():
    draining = asyncio.Event()

    async def transact():
        with lifecycle.hold("transaction"):
            await draining.wait()
            await asyncio.sleep(0.05)
            say("committed")

    lifecycle.on(Stage.DRAIN, "tell", lambda work: draining.set())
    return asyncio.create_task(transact())


async def cancelled():
    task = asyncio.current_task()
    lifecycle.on(Stage.RELOAD, "cancel", lambda work: task.cancel())


async def hang():
    def block():
        say("blocking")
        time.sleep(600)

    loop = asyncio.get_running_loop()
    lifecycle.on(Stage.RELOAD, "hang", lambda work: bool(loop.call_later(0.01, block)))


async def glib_timer():
    lifecycle.on(Stage.START, "timer", lambda work: GLib.timeout_add(10, say, "timer"))


async def main():
    lifecycle.on_stop("cleanup", say_name)
    kept = await globals()[sys.argv[1]]()  # noqa: F841
    try:
        return await lifecycle.run_async()
    except asyncio.CancelledError:
        say("passed on")


if os.environ.get("GLIB_POLICY"):
    from gi.events import GLibEventLoopPolicy

    policy = GLibEventLoopPolicy()
    asyncio.set_event_loop_policy(policy)
    sys.exit(policy.get_event_loop().run_until_complete(main()))

sys.exit(asyncio.run(main()))
