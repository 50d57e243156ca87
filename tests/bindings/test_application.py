"""The calls for a GApplication, D-Bus and children, from Python and GJS."""

import signal
import unittest

import harness
import languages
from bus import Bus
from process import Process

PYTHON = """
import signal, sys, gi
gi.require_version("Gracewell", "1")
from gi.repository import Gio, GLib, Gracewell

def say(word):
    print(word, flush=True)

def clean_up(work):
    deferred = work.defer()
    GLib.idle_add(lambda: say("cleanup") or deferred.done())
    return True

lifecycle = Gracewell.Lifecycle.new()
app = Gio.Application(application_id="org.example.App", flags=Gio.ApplicationFlags.HANDLES_OPEN)
app.connect("open", lambda app, files, n, hint: app.hold() or say(files[0].get_basename()))
app.connect("shutdown", lambda app: say("shutdown"))
lifecycle.on_stop("cleanup", clean_up)
bus = Gio.bus_get_sync(Gio.BusType.SESSION)
lifecycle.own_bus_name(bus, "org.example.Other", 0)
lifecycle.own_bus_name_first(bus, "org.example.First", 0)
app.connect("startup", lambda app: [
    lifecycle.spawn_helper(None, ["false"]),
    lifecycle.spawn_full(None, ["sleep", "600"], Gracewell.ChildFlags.STOP_LATE, signal.SIGUSR1)])
sys.exit(lifecycle.run_application(app, sys.argv))
"""

GJS = """
import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Gracewell from 'gi://Gracewell?version=1';
import System from 'system';

const lifecycle = new Gracewell.Lifecycle();
const app = new Gio.Application({application_id: 'org.example.App',
                                 flags: Gio.ApplicationFlags.HANDLES_OPEN});
app.connect('open', (_, files) => { app.hold(); print(files[0].get_basename()); });
app.connect('shutdown', () => print('shutdown'));
lifecycle.on_stop('cleanup', work => {
    const deferred = work.defer();
    GLib.idle_add(0, () => { print('cleanup'); deferred.done(); return false; });
    return true;
});
lifecycle.own_bus_name(Gio.DBus.session, 'org.example.Other', 0);
lifecycle.own_bus_name_first(Gio.DBus.session, 'org.example.First', 0);
app.connect('startup', () => {
    lifecycle.spawn_helper(null, ['false']);
    lifecycle.spawn_full(null, ['sleep', '600'], Gracewell.ChildFlags.STOP_LATE, 10);
});
System.exit(lifecycle.run_application(app, [System.programInvocationName, ...ARGV]));
"""


class Application(unittest.TestCase):
    def play(self, name, source):
        bus = Bus(self)
        (bus.folder / name).write_text(source)
        command, env = languages.command(bus.folder / name), {**languages.ENV, **bus.env}

        primary = Process(self, *command, "first", env=env).ready()
        for owned in ("org.example.Other", "org.example.First"):
            self.assertEqual(bus.ask_bus("GetConnectionUnixProcessID", owned), primary.pid)
        remote = Process(self, *command, "second", env=env)
        self.assertEqual((remote.wait(), remote.out.all(), remote.states()), (0, [], []))
        primary.signal(signal.SIGINT)
        self.assertEqual((primary.wait(), primary.out.all()),
                         (0, ["first", "second", "cleanup", "shutdown"]), primary.err.all())
        self.assertIn("'stop sleep' ended", "".join(primary.err.all()))

    def test_python(self):
        self.play("app.py", PYTHON)

    def test_gjs(self):
        self.play("app.js", GJS)


if __name__ == "__main__":
    harness.main()
