# SPDX-License-Identifier: MIT
"""PyGObject's override for Gracewell: exceptions, `async def` hooks, asyncio and `with`.

PyGObject loads this file with the typelib. asyncio and traceback are imported where they are used,
because importing them takes longer than the whole start of a service that needs neither.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from gi.module import get_introspection_module  # type: ignore
from gi.overrides import override  # type: ignore
from gi.repository import Gio, GLib  # type: ignore

if TYPE_CHECKING:
    import asyncio

__all__ = ["Hook", "Lifecycle", "Work"]

Gracewell = get_introspection_module("Gracewell")

# Takes the Work, and then any data that was given with the function.
HookFunc: TypeAlias = Callable[..., bool | None | Awaitable[object]]


def _new_error(message: str) -> GLib.Error:
    text = message.encode(errors="backslashreplace").decode().replace("\0", "\\0")
    return GLib.Error.new_literal(Gracewell.Error.quark(), text, Gracewell.Error.FAILED)


def _error_from(exception: BaseException) -> GLib.Error:
    """Returns the exception as a GLib.Error. The traceback, which that cannot hold, is printed."""
    if isinstance(exception, GLib.Error):
        return exception

    import traceback

    traceback.print_exception(exception)
    name = type(exception).__name__
    return _new_error(f"{name}: {exception}" if str(exception) else name)


def _finish_with_task(work: Work, task: asyncio.Future[object]) -> None:
    if task.cancelled():
        work.finish(GLib.Error.new_literal(Gio.io_error_quark(), "The hook was cancelled",
                                           Gio.IOErrorEnum.CANCELLED))
    elif task.exception() is not None:
        work.finish(task.exception())
    elif task.result() is False:
        work.finish(_new_error("The hook returned False"))
    else:
        work.done()


def _start_task(work: Work, awaitable: Awaitable[object],
                loop: asyncio.AbstractEventLoop) -> asyncio.Future[object]:
    """Returns a task that ends the work, and that is cancelled when the work should give up."""
    import asyncio

    task = asyncio.ensure_future(awaitable, loop=loop)
    cancellable = work.get_cancellable()
    handler = cancellable.connect(lambda: loop.call_soon_threadsafe(task.cancel))
    deferred = work.defer()

    def on_done(task: asyncio.Future[object]) -> None:
        cancellable.disconnect(handler)
        _finish_with_task(deferred, task)

    task.add_done_callback(on_done)
    return task


def _await_hook(work: Work, awaitable: Awaitable[object]) -> None:
    """Awaits on this thread's running loop or, if there is none, on a loop made for the purpose."""
    import asyncio

    try:
        running_loop = asyncio.get_running_loop()
    except RuntimeError:
        running_loop = None

    if running_loop is not None:
        _start_task(work, awaitable, running_loop)
        return

    with contextlib.closing(asyncio.SelectorEventLoop()) as loop:
        loop.run_until_complete(asyncio.wait([_start_task(work, awaitable, loop)]))


def _call_hook(work: Work, func: HookFunc, *data: object) -> bool:
    """Stands between the library and a hook, whose exception PyGObject would not pass on."""
    try:
        result = func(work, *data)
    except Exception as exception:
        raise _error_from(exception) from None

    if isinstance(result, int) and not result:
        raise _new_error("The hook returned False")
    if result is None or isinstance(result, int):
        return True
    if isinstance(result, Awaitable):
        _await_hook(work, result)
        return True

    # A generator or a concurrent future stands for work that has not been done.
    raise _new_error(f"The hook returned a {type(result).__name__}; "
                     "it must return None, True, False or an awaitable")


def _check_callable(func: HookFunc) -> HookFunc:
    if not callable(func):
        raise TypeError(f"A hook must be a function, not a {type(func).__name__}")
    return func


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _keep_sigint_from_asyncio() -> None:
    """asyncio.run() takes SIGINT if Python's handler is the default one, so wrap that handler."""
    if _is_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, functools.partial(signal.default_int_handler))


@contextlib.contextmanager
def _running_signal_handlers(context: GLib.MainContext) -> Iterator[None]:
    """Has a signal wake the context, since Python runs its handlers only between Python code."""
    if not _is_main_thread():
        yield
        return

    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    source = GLib.io_create_watch(GLib.IOChannel.unix_new(reader), GLib.IOCondition.IN)
    source.set_callback(lambda *_: bool(os.read(reader, 4096)))
    source.attach(context)
    earlier_writer = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    if earlier_writer >= 0:
        signal.set_wakeup_fd(earlier_writer)

    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier_writer)
        source.destroy()
        os.close(reader)
        os.close(writer)


@contextlib.contextmanager
def _driven_by_asyncio(lifecycle: Lifecycle) -> Iterator[asyncio.Event]:
    """Has the running loop drive the lifecycle. The event is set once that has stopped."""
    import asyncio

    loop = asyncio.get_running_loop()
    stopped = asyncio.Event()

    def dispatch() -> None:
        if not lifecycle.dispatch():
            stopped.set()

    # The loop of PyGObject 3.50 is GLib's own, which drives the context already.
    if "gi.events" in sys.modules and isinstance(loop, sys.modules["gi.events"].GLibEventLoop):
        lifecycle.connect("stopped", lambda *_: stopped.set())
        lifecycle.start()
        yield stopped
    elif (fd := lifecycle.get_fd()) < 0:
        dispatch()
        yield stopped
    else:
        loop.add_reader(fd, dispatch)
        try:
            yield stopped
        finally:
            loop.remove_reader(fd)


@override
class Work(Gracewell.Work):  # type: ignore
    """In a `with` statement, a hold is released when the block ends, however it ends."""

    def __enter__(self) -> Work:
        return self

    def __exit__(self, *exception: object) -> None:
        self.done()

    def finish(self, error: BaseException | None = None) -> None:
        """Ends deferred work or a hold: as a failure if there is an exception, of any type."""
        if error is None:
            self.done()
        else:
            super().finish(_error_from(error))


@override
class Hook(Gracewell.Hook):  # type: ignore
    def __new__(cls, stage: int, name: str, func: HookFunc, *data: object) -> Hook:
        return cls.new(stage, name, func, *data)

    @staticmethod
    def new(stage: int, name: str, func: HookFunc, *data: object) -> Hook:
        return cast(Hook, Gracewell.Hook.new(stage, name, _call_hook, _check_callable(func), *data))

    def set_undo(self, func: HookFunc, *data: object) -> None:
        super().set_undo(_call_hook, _check_callable(func), *data)


@override
class Lifecycle(Gracewell.Lifecycle):  # type: ignore
    def __init__(self, **properties: Any) -> None:
        if not properties.get("embedded"):
            _keep_sigint_from_asyncio()
        super().__init__(**properties)

    @classmethod
    def new(cls) -> Lifecycle:
        return cls()

    def on(self, stage: int, name: str, func: HookFunc, *data: object) -> Hook | None:
        """Adds a hook, which may be an `async def`. It fails if it raises or returns False."""
        hook: Hook | None = super().on(stage, name, _call_hook, _check_callable(func), *data)
        return hook

    def on_stop(self, name: str, func: HookFunc, *data: object) -> Hook | None:
        """Adds a cleanup hook, as on() does."""
        hook: Hook | None = super().on_stop(name, _call_hook, _check_callable(func), *data)
        return hook

    def run(self) -> int:
        """Runs the lifecycle on GLib's loop until it has stopped, and returns the exit status."""
        with _running_signal_handlers(self.get_context()):
            return int(super().run())

    def run_application(self, application: Gio.Application, argv: list[str] | None) -> int:
        """Runs the lifecycle and the application together, and returns the exit status."""
        with _running_signal_handlers(self.get_context()):
            return int(super().run_application(application, argv))

    async def run_async(self) -> int:
        """Runs the lifecycle on asyncio's loop until it has stopped, and returns the exit status.

        Cancelling this, as a task group does when another task raises, stops the lifecycle with an
        error. The cancellation is passed on once the stop is over.
        """
        import asyncio

        with _driven_by_asyncio(self) as stopped:
            try:
                await stopped.wait()
            except asyncio.CancelledError:
                if self.get_cause() is None:
                    self.fail(_new_error("The task that ran the lifecycle was cancelled"))
                await stopped.wait()
                raise
        return int(self.get_exit_status())
