"""A GtkApplication on a real X server."""

import signal

import harness
import test_application
from harness import BUILD, STRICT_ENV
from process import Process
from test_application import START


class Gtk(test_application.Case):
    program = BUILD / "tests/support/gtk-puppet"

    def setUp(self):
        super().setUp()
        self.display = Process(self, "Xvfb", "-displayfd", "1", "-nolisten", "tcp", notify=False)
        self.addCleanup(self.end_display)
        # GTK and fontconfig never free their caches.
        leaks = {"LSAN_OPTIONS": "detect_leaks=0"} if "ASAN_OPTIONS" in STRICT_ENV else {}
        self.env.update(DISPLAY=f":{self.display.out.wait_for('')}", GSK_RENDERER="cairo",
                        GDK_DEBUG="gl-disable", GTK_A11Y="none", GSETTINGS_BACKEND="memory",
                        **leaks)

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

    def test_killing_the_display_is_a_failure_that_runs_no_hook(self):
        app = self.running("")
        self.end_display()
        self.assert_ends(app, 1, START)
        self.assertNotIn("Stopped cleanly", "".join(app.err.all()))


if __name__ == "__main__":
    harness.main()
