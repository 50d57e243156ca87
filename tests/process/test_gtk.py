"""A GtkApplication on a real X server and a real Wayland compositor."""

import os
import signal
import tempfile

import harness
import test_application
from harness import BUILD, STRICT_ENV
from process import Process
from test_application import START

NOBODY = 65534


class Case(test_application.Case):
    program = BUILD / "tests/support/gtk-puppet"

    def setUp(self):
        super().setUp()
        # GTK and fontconfig never free their caches.
        leaks = {"LSAN_OPTIONS": "detect_leaks=0"} if "ASAN_OPTIONS" in STRICT_ENV else {}
        self.env.update(GSK_RENDERER="cairo", GDK_DEBUG="gl-disable", GTK_A11Y="none",
                        GSETTINGS_BACKEND="memory", **leaks, **self.start_display())
        self.addCleanup(self.end_display)

    def assert_saves_without_a_display(self, app, before=()):
        app.out.wait_for("save")
        app.tell("go")
        self.assert_ends(app, 1, [*START, *before, "save", "went on", "cleanup"],
                         "(error): The connection to the display was lost")


class Wayland(Case):
    def start_display(self):
        """The compositor runs only as an ordinary user."""
        folder = self.enterContext(tempfile.TemporaryDirectory())
        user = {"user": NOBODY, "group": NOBODY} if os.getuid() == 0 else {}
        if user:
            os.chown(folder, NOBODY, NOBODY)
        self.display = Process(
            self, "cage", "--", "sh", "-c", "echo $WAYLAND_DISPLAY; exec cat", notify=False,
            env={"XDG_RUNTIME_DIR": folder, "WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman"},
            **user)
        return {"WAYLAND_DISPLAY": f"{folder}/{self.display.out.wait_for('wayland')}"}

    def end_display(self):
        """The compositor ends with its command."""
        self.display.popen.stdin.close()
        self.display.wait()

    def test_the_hooks_run_when_the_compositor_goes_away(self):
        app = self.running("save wait-save")
        app.tell("in the loop")
        app.out.wait_for("in the loop")
        self.end_display()
        self.assert_saves_without_a_display(app, ["in the loop"])


class X11(Case):
    def start_display(self):
        self.display = Process(self, "Xvfb", "-displayfd", "1", "-nolisten", "tcp", notify=False)
        return {"DISPLAY": f":{self.display.out.wait_for('')}"}

    def end_display(self):
        self.display.signal(signal.SIGTERM)
        self.display.wait()

    def test_closing_the_last_window(self):
        app = self.running("wait-cleanup")
        app.tell("close")
        self.assert_async_stop(app, "requested")

    def test_an_open_window_does_not_delay_a_signalled_stop(self):
        app = self.running("wait-cleanup")
        app.signal(signal.SIGTERM)
        self.assert_async_stop(app, "SIGTERM")

    def test_the_hooks_run_when_the_display_goes_away(self):
        app = self.running("save wait-save")
        self.end_display()
        self.assert_saves_without_a_display(app)

    def test_the_hooks_run_when_the_display_goes_away_inside_a_call(self):
        app = self.running("save wait-save")
        app.tell("busy")
        app.out.wait_for("busy")
        self.end_display()
        self.assert_saves_without_a_display(app, ["busy"])

    def test_a_display_that_goes_away_during_the_stop_is_no_failure(self):
        app = self.running("save wait-save")
        app.signal(signal.SIGTERM)
        app.out.wait_for("save")
        self.end_display()
        app.tell("go")
        self.assert_ends(app, 0, [*START, "save", "went on", "cleanup"], "Stopped cleanly")


if __name__ == "__main__":
    harness.main()
