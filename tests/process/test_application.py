"""A GApplication on a real dbus-daemon."""

import signal
import unittest

from gi.repository import GLib

import harness
from bus import Bus
from harness import BUILD
from manager import run
from process import Process

NAME = "org.example.Puppet"
START = ["startup", "load", "activate"]
STOP = ["cleanup", "shutdown"]


class Case(unittest.TestCase):
    program = BUILD / "tests/support/app-puppet"

    def setUp(self):
        self.bus = Bus(self, {"ca.desrt.dconf": "/usr/libexec/dconf-service"})
        self.env = dict(self.bus.env)

    def start(self, traits, *argv, **env):
        return Process(self, self.program, *argv, env={**self.env, "TRAITS": traits, **env})

    def running(self, traits, **env):
        app = self.start(traits, **env).ready()
        app.out.wait_for("activate")
        return app

    def assert_ends(self, app, status, events, text=""):
        self.assertEqual((app.wait(), app.out.all()), (status, events), app.err.all())
        self.assertIn(text, "\n".join(app.err.all()[-1:]))

    def assert_async_stop(self, app, text):
        """For the trait wait-cleanup, which only a live loop can end."""
        app.out.wait_for("cleanup")
        app.tell("go")
        self.assert_ends(app, 0, [*START, "cleanup", "went on", "shutdown"], text)
        self.assertEqual(app.states(), ["READY", "STOPPING"])


class Stop(Case):
    def test_sigterm_while_held(self):
        app = self.running("hold wait-cleanup")
        app.signal(signal.SIGTERM)
        self.assert_async_stop(app, "signal: SIGTERM")

    def test_quit_and_the_last_release(self):
        for line in ("quit", "release"):
            app = self.running("hold wait-cleanup")
            app.tell(line)
            self.assert_async_stop(app, "requested: The application quit")

    def test_a_quit_and_a_signal_during_the_hooks_change_nothing(self):
        app = self.running("hold wait-cleanup")
        app.signal(signal.SIGTERM)
        app.notes.wait_for("STOPPING")
        app.tell("quit")
        app.signal(signal.SIGTERM)
        self.assert_async_stop(app, "signal: SIGTERM")

    def test_the_inactivity_timeout(self):
        app = self.running("hold linger")
        app.tell("release\nstill here")
        self.assert_ends(app, 0, [*START, "still here", *STOP])

    def test_a_failed_hook_fails_the_exit(self):
        self.assert_ends(self.start("fail-cleanup"), 1, START + STOP, "cleanup")

    def test_the_applications_status_comes_through(self):
        self.assert_ends(self.start("command-line status"), 7,
                         ["startup", "load", "command-line", "activate", *STOP], "status 7")

    def test_a_stuck_shutdown_handler_is_under_the_deadline(self):
        app = self.running("hang hold", GRACEWELL_STOP_TIMEOUT="1s")
        app.signal(signal.SIGTERM)
        self.assert_ends(app, 1, START + STOP)
        self.assertIn("'application shutdown' began", "".join(app.err.all()))

    def test_a_stuck_shutdown_handler_is_ended_by_its_own_timeout(self):
        app = self.start("hang", GRACEWELL_HOOK_TIMEOUT="1s", GRACEWELL_STOP_TIMEOUT="10s")
        self.assert_ends(app, 1, START + STOP, "application shutdown: Timed out after 1s")

    def test_settings_are_synced(self):
        (self.bus.folder / "puppet.gschema.xml").write_text(
            f'<schemalist><schema id="{NAME}" path="/puppet/">'
            '<key name="saved" type="b"><default>false</default></key></schema></schemalist>')
        run("glib-compile-schemas", self.bus.folder)
        self.env.update(GSETTINGS_SCHEMA_DIR=str(self.bus.folder), GSETTINGS_BACKEND="dconf")
        app = self.running("hold settings")
        app.signal(signal.SIGTERM)
        self.assert_ends(app, 0, START + STOP)
        self.assertEqual(run("/usr/bin/gsettings", "get", NAME, "saved", env=self.env), "true\n")

    def test_a_nested_loop_does_not_keep_the_process(self):
        app = self.running("hold")
        app.tell("dialog")
        app.out.wait_for("dialog")
        app.signal(signal.SIGTERM)
        self.assert_ends(app, 0, [*START, "dialog", *STOP], "Stopped cleanly")

    def test_a_nested_loop_that_ends_is_returned_from(self):
        app = self.running("hold close-dialog")
        app.tell("dialog")
        app.out.wait_for("dialog")
        app.signal(signal.SIGTERM)
        self.assertEqual((app.wait(), sorted(app.out.all())),
                         (0, sorted([*START, "dialog", "dialog closed", *STOP])))

    def test_losing_the_bus_is_an_error(self):
        app = self.running("hold")
        self.bus.daemon.signal(signal.SIGKILL)
        self.assert_ends(app, 1, START + STOP, "(error): The connection to the bus was lost")


class Start(Case):
    def test_ready_and_activation_wait_for_the_start_hooks(self):
        app = self.start("hold wait-load")
        app.notes.wait_for("Starting: load")
        self.assertNotIn("READY=1", "".join(app.notes.seen))
        app.tell("go")
        app.ready()
        self.assertEqual(self.bus.ask_bus("GetConnectionUnixProcessID", NAME), app.pid)
        app.tell("quit")
        self.assert_ends(app, 0, ["startup", "load", "went on", "activate", *STOP])

    def test_a_failed_start_is_not_activated(self):
        for traits in ("", "command-line", "register", "service"):
            app = self.start(f"hold fail-load {traits}")
            self.assert_ends(app, 1, ["startup", "load", *STOP], "start-failed")
            self.assertEqual(app.states(), ["STOPPING"])

    def test_sigterm_during_the_start(self):
        app = self.start("hold wait-load command-line")
        app.out.wait_for("load")
        app.signal(signal.SIGTERM)
        app.notes.wait_for("STOPPING")
        app.tell("go")
        self.assert_ends(app, 0, ["startup", "load", "went on", *STOP], "SIGTERM")

    def test_sigterm_during_a_nested_loop_in_startup(self):
        app = self.start("startup-dialog")
        app.out.wait_for("dialog")
        app.signal(signal.SIGTERM)
        self.assert_ends(app, 0, ["startup", "dialog", "cleanup"], "SIGTERM")

    def test_a_launch_waits_for_the_start_hooks(self):
        app = self.start("hold wait-load")
        app.out.wait_for("load")
        launch = self.bus.begin_call(NAME, "/org/example/Puppet", "org.freedesktop.Application",
                                     "Activate", GLib.Variant("(a{sv})", ({},)))
        app.tell("still loading")
        app.out.wait_for("still loading")
        app.tell("go")
        launch()
        app.tell("quit")
        self.assert_ends(app, 0, ["startup", "load", "still loading", "went on", "activate",
                                  "activate", *STOP])

    def test_an_application_that_registered_itself(self):
        self.assert_ends(self.start("register"), 0, START + STOP)

    def test_with_no_bus(self):
        app = self.start("", DBUS_SESSION_BUS_ADDRESS=f"unix:path={self.bus.folder}/none")
        self.assert_ends(app, 0, START + STOP)

    def test_a_bad_option_runs_no_hook(self):
        app = self.start("", "--nope")
        self.assert_ends(app, 1, [], "--nope")
        self.assertEqual(app.states(), [])


class Instances(Case):
    def test_a_remote_instance_is_silent(self):
        primary = self.running("hold")
        for traits in ("", "register"):
            remote = self.start(traits)
            self.assertEqual((remote.wait(), remote.out.all(), remote.err.all(), remote.states()),
                             (0, [], [], []))
            primary.out.wait_for("activate")

    def test_a_waiting_command_line_delays_no_stop(self):
        primary = self.running("hold command-line")
        remote = self.start("command-line")
        primary.out.wait_for("activate")
        primary.signal(signal.SIGTERM)
        self.assertEqual((primary.wait(), remote.wait()), (0, 0))

    def test_a_relaunch_during_slow_cleanup_is_a_new_instance(self):
        for traits in ("", "replaceable"):
            old = self.running(f"hold wait-cleanup {traits}")
            old.signal(signal.SIGTERM)
            old.out.wait_for("cleanup")
            new = self.running("hold")
            old.tell("go")
            self.assert_ends(old, 0, [*START, "cleanup", "went on", "shutdown"])
            self.assertEqual(self.bus.ask_bus("GetConnectionUnixProcessID", NAME), new.pid)
            new.tell("quit")
            self.assert_ends(new, 0, START + STOP)

    def test_a_relaunch_during_the_save_waits_to_become_a_new_instance(self):
        old = self.running("hold save wait-save")
        old.signal(signal.SIGTERM)
        old.out.wait_for("save")
        monitor = Process(self, "dbus-monitor", "type=error", env=self.env)
        monitor.out.wait_for("NameLost")
        new = self.start("hold")
        monitor.out.wait_for("The service is stopping")
        old.tell("go")
        self.assert_ends(old, 0, [*START, "save", "went on", *STOP])
        new.ready().tell("quit")
        self.assert_ends(new, 0, START + STOP)

    def test_being_replaced_is_a_clean_stop(self):
        old = self.running("hold replaceable wait-cleanup")
        self.running("hold replace")
        self.assert_async_stop(old, f"Replaced as the owner of {NAME}")

    def test_the_example_saves_before_a_relaunch(self):
        for launch in (1, 2):
            app = Process(self, BUILD / "examples/application", self.bus.folder / "count",
                          env=self.env)
            app.out.wait_for(f"Launch {launch}")
            app.signal(signal.SIGTERM)
            app.err.wait_for("'save' ended")
            app.err.wait_for("'release org.example.Launches' ended")


if __name__ == "__main__":
    harness.main()
