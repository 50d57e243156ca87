"""scenes.py SCENE [ARGUMENT]: what test_bindings.py plays in Python. It prints what happens."""

import asyncio
import contextlib
import ctypes
import gc
import signal
import sys
import threading
import weakref

import gi

gi.require_version("Gracewell", "1")
from gi.repository import Gio, GLib, Gracewell  # noqa: E402

Stage, Flags = Gracewell.Stage, Gracewell.HookFlags
lifecycle = Gracewell.Lifecycle()


def say(text):
    print(text, flush=True)
    return True


def say_name(work):
    return say(work.get_name())


def soon(action):
    """The low priority keeps it behind any step that the lifecycle is ready to take."""
    GLib.timeout_add(20, lambda: action() and False, priority=GLib.PRIORITY_LOW)


def on_cancelled(cancellable, action):
    cancellable.connect(lambda: soon(action))


def on_draining(action):
    on_cancelled(lifecycle.get_cancellable(Gracewell.Phase.RUNNING), action)


def stages():
    def job(work):
        work.defer()
        on_cancelled(work.get_cancellable(), lambda: say("job ended") and work.done())
        return say("job")

    lifecycle.on(Stage.START, "start", say_name).set_undo(lambda work: say("undo"))
    lifecycle.on(Stage.JOB, "job", job)
    lifecycle.on(Stage.RELOAD, "reload", say_name)
    lifecycle.on(Stage.PRE_STOP, "pre-stop", say_name)
    lifecycle.on(Stage.DRAIN, "drain", say_name)
    urgent = Gracewell.Hook.new(Stage.STOP, "urgent", say_name)
    urgent.set_priority(1)
    urgent.set_timeout(Gracewell.FOREVER)
    lifecycle.add_hook(urgent)
    lifecycle.remove_hook(lifecycle.on_stop("removed", say_name))
    lifecycle.connect("stopping", lambda _, cause: say(
        f"signal {cause.signal_number} from {cause.sender_pid}"))


def concurrent():
    waiting = []

    def meet(work):
        waiting.append(work.defer())
        if len(waiting) == 2:
            soon(lambda: say("met") and [each.done() for each in waiting])
        return True

    for name in "ab":
        hook = lifecycle.on_stop(name, meet)
        hook.set_flags(Flags.CONCURRENT)
        hook.set_priority(1)


def threads():
    def block(work):
        loop_is_alive = threading.Event()
        soon(loop_is_alive.set)
        work.progress("waiting for the loop")
        return loop_is_alive.wait() and say("the loop ran")

    def give_up(work):
        woken = threading.Event()
        work.get_cancellable().connect(woken.set)
        say("working")
        return woken.wait() and say("cancelled")

    lifecycle.on_stop("block", block).set_flags(Flags.THREAD)
    lifecycle.on(Stage.JOB, "worker", give_up).set_flags(Flags.THREAD)


def failures():
    error = GLib.Error.new_literal(Gio.io_error_quark(), "disk full", Gio.IOErrorEnum.NO_SPACE)

    def throw(work):
        raise error

    def finish_badly(work):
        work.defer()
        soon(lambda: work.finish(error))
        return True

    def stall(work):
        work.defer()
        on_cancelled(work.get_cancellable(), work.done)
        return True

    def report(_, name, problem):
        full = problem.matches(Gio.io_error_quark(), Gio.IOErrorEnum.NO_SPACE)
        late = problem.matches(Gracewell.Error.quark(), Gracewell.Error.TIMED_OUT)
        say(f"{name}: {'no space' if full else 'timed out' if late else 'failed'}")

    lifecycle.on_stop("optional", throw).set_flags(Flags.OPTIONAL)
    lifecycle.on_stop("stall", stall).set_timeout(1000)
    lifecycle.on_stop("deferred", finish_badly)
    lifecycle.on_stop("false", lambda work: False)
    lifecycle.on_stop("throw", throw)
    lifecycle.connect("hook-failed", report)
    lifecycle.connect("stopped", lambda *_: say(
        f"{len(lifecycle.list_errors())} errors, first {lifecycle.list_errors()[0].message}"))


def failed_start():
    def throw(work):
        raise GLib.Error("no database")

    lifecycle.on(Stage.START, "one", say_name).set_undo(lambda work: say("undo one"))
    lifecycle.on(Stage.START, "two", throw).set_undo(lambda work: say("undo two"))


def hold():
    def release():
        try:
            lifecycle.hold("another")
        except GLib.Error as error:
            if error.matches(Gracewell.Error.quark(), Gracewell.Error.TOO_LATE):
                say("refused")
        say("released")
        work.done()

    work = lifecycle.hold("transaction")
    on_draining(release)


def dropped():
    lifecycle.on_stop("dropped", lambda work: bool(work.defer()))


def stuck():
    def hang(work):
        say_name(work)
        while True:
            ctypes.PyDLL(None).pause()  # This keeps the interpreter's lock.

    lifecycle.on_stop("stuck", hang)


def service():
    def answer(connection):
        connection.get_output_stream().write_all(b"answer", None)
        say("answered")
        connection.close(None)

    def incoming(_, connection, source):
        on_draining(lambda: answer(connection))
        return say("busy")

    listener = Gio.SocketService()
    listener.connect("incoming", incoming)
    lifecycle.add_socket_service(listener).listen("test", sys.argv[2])
    return listener


def soup():
    gi.require_versions({"GracewellSoup": "1", "Soup": "3.0"})
    from gi.repository import GracewellSoup, Soup

    def handle(_, message, path, query):
        message.set_status(200, None)
        message.set_response("text/plain", Soup.MemoryUse.COPY, b"answer")
        message.pause()
        server.connect("draining", lambda _: soon(lambda: say("answered") and message.unpause()))
        say("busy")

    http = Soup.Server()
    http.add_handler("/work", handle)
    server = GracewellSoup.attach(lifecycle, http)
    GracewellSoup.add_health(server, "/health")
    server.listen("test", sys.argv[2])
    return http


def application():
    app = Gio.Application(application_id="org.example.App")
    app.connect("activate", lambda _: say("activate") and app.hold())
    app.connect("shutdown", lambda _: say("shutdown"))
    sys.exit(lifecycle.run_application(app, sys.argv[:1]))


def bus():
    def call(*arguments):
        text, invocation = arguments[5][0], arguments[6]
        lifecycle.connect("stopping", lambda *_: soon(
            lambda: say("answered") and invocation.return_value(GLib.Variant("(s)", (text,)))))
        say("busy")

    connection = Gio.bus_get_sync(Gio.BusType.SESSION)
    interface = Gio.DBusNodeInfo.new_for_xml(sys.argv[2]).interfaces[0]
    connection.register_object("/org/example/Echo", interface, call)
    lifecycle.own_bus_name(connection, interface.name, Gio.BusNameOwnerFlags.NONE)


def properties():
    lifecycle.props.drain_timeout = 1234
    lifecycle.props.status = "by property"
    say(f"{lifecycle.get_timeout(Gracewell.Timeout.DRAIN)} {lifecycle.props.status}")
    server = Gracewell.Server(lifecycle=lifecycle, name="chat")
    server.listen("test", sys.argv[2])
    say(server.props.name)
    try:
        Gracewell.Server().listen("other", sys.argv[2] + "2")
    except GLib.Error as error:
        say(error.message)


def children():
    lifecycle.spawn_helper(None, ["true"])
    child = lifecycle.spawn_full(None, ["sleep", "600"], Gracewell.ChildFlags.STOP_LATE,
                                 signal.SIGUSR1)
    lifecycle.connect("stopped", lambda *_: say(f"child ended by {child.get_term_sig()}"))


def upgrade():
    was_kept = lifecycle.dup_kept_fd("socket") >= 0
    if not was_kept:
        socket = Gio.Socket.new(Gio.SocketFamily.UNIX, Gio.SocketType.DATAGRAM, 0)
        lifecycle.keep_fd("socket", socket.get_fd())

    lifecycle.enable_upgrades()
    lifecycle.set_signal(signal.SIGUSR2, Gracewell.SignalAction.UPGRADE)
    lifecycle.on(Stage.RELOAD, "upgrade", lambda work: lifecycle.upgrade())
    lifecycle.connect("predecessor-gone", lambda _: say("scene: predecessor gone"))
    lifecycle.connect("stopping", lambda _, cause: say(
        f"scene: upgraded {int(cause.reason == Gracewell.Reason.UPGRADED)}, "
        f"successor {int(lifecycle.has_successor())}"))
    say(f"scene: predecessor {int(lifecycle.has_predecessor())}, kept {int(was_kept)}")


def exceptions():
    def throw(work):
        raise ValueError("schema")

    async def throw_async(work):
        await asyncio.sleep(0)
        throw(work)

    async def refuse_async(work):
        return False

    def throw_later(work):
        work.defer()
        soon(lambda: work.finish(1 / 0))
        return True

    lifecycle.on_stop("later", throw_later).set_timeout(100_000)
    lifecycle.on_stop("false", lambda work: False)
    lifecycle.on_stop("async false", refuse_async)
    lifecycle.add_hook(Gracewell.Hook(Stage.STOP, "async", throw_async))
    lifecycle.on_stop("exception", throw)
    lifecycle.on(Stage.START, "undo", lambda work: None).set_undo(throw)
    lifecycle.connect("hook-failed", lambda _, name, error: say(f"{name}: {error.message}"))


def successes():
    async def wait(work):
        await asyncio.sleep(0.02)
        say("waited")

    lifecycle.on_stop("async", wait)
    lifecycle.on_stop("nothing", lambda work: None)


def not_a_function():
    lifecycle.on_stop("save", "save")


def odd_hooks():
    def generator(work):
        yield

    def throw(work, text):
        raise ValueError(text)

    lifecycle.on_stop("generator", generator)
    lifecycle.on_stop("text", throw, "\udcff\0")
    lifecycle.connect("hook-failed", lambda _, name, error: say(error.message))


def with_hold():
    with contextlib.suppress(ValueError), lifecycle.hold("transaction") as kept:
        raise ValueError
    return kept


def python_handler():
    signal.signal(signal.SIGUSR1, lambda *_: say("handled"))


def early_exception():
    raise RuntimeError("bad configuration")


def own_loop():
    loop = GLib.MainLoop()
    lifecycle.connect("stopped", lambda *_: loop.quit())
    lifecycle.start()
    loop.run()


def with_asyncio():
    async def flush():
        await asyncio.sleep(0.01)
        return say("flushed")

    lifecycle.on_stop("flush", lambda work: asyncio.run(flush())).set_flags(Flags.THREAD)
    lifecycle.on_stop("raise", lambda work: 1 / 0).set_flags(Flags.THREAD)


def released():
    def body(work):
        return True

    weakref.finalize(body, say, "released").atexit = False
    lifecycle.on(Stage.JOB, "job", body)


lifecycle.on_stop("cleanup", say_name)
kept = globals()[sys.argv[1]]()
gc.collect()
if sys.argv[-1] == "on-asyncio":
    sys.exit(asyncio.run(lifecycle.run_async()))
sys.exit(lifecycle.run())
