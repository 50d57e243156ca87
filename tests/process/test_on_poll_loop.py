"""The tests of signals, hooks, holds, the watchdog, children and bus names again, with each
puppet on a poll() loop."""

import os
from pathlib import Path

import harness
import puppetry
import test_bus
import test_children
import test_lifecycle

harness.STRICT_ENV["GRACEWELL_TEST_LOOP"] = "poll"


class Puppet(puppetry.Case):
    def test_it_is_on_the_other_loop(self):
        descriptors = Path("/proc", str(self.puppet().ready().pid), "fd")
        self.assertIn("anon_inode:[eventpoll]", map(os.readlink, descriptors.iterdir()))


class Signals(test_lifecycle.Signals):
    pass


class Hooks(test_lifecycle.Hooks):
    test_a_second_run_is_refused = None  # Here the first run is no call to run().
    test_main_is_not_returned_into_under_an_abandoned_thread = None  # Slow, and no matter of loops.


class Notifications(test_lifecycle.Notifications):
    pass


class Children(test_children.End):
    pass


class BusName(test_bus.NameFirst):
    pass


if __name__ == "__main__":
    harness.main()
