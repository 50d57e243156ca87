"""The tests of the watchdog, restarts and upgrades again, with each puppet on a poll() loop.

Slow tests of limits, in which the loop plays no part, are left out. GRACEWELL_TEST_LOOP=poll runs
any other file of tests in the same way.
"""

import os
import tempfile
import unittest

import manager
import test_lifecycle
import test_restarts
import test_server_upgrades
import test_upgrade
from harness import BUILD
from manager import Unit

manager.UNIT_ENV["GRACEWELL_TEST_LOOP"] = "poll"


class Watchdog(test_lifecycle.Case):
    test_a_stuck_hook_trips_it = \
        test_lifecycle.Extension.test_a_loop_that_is_stuck_while_running_trips_the_watchdog
    test_progress_feeds_it = \
        test_lifecycle.Extension.test_progress_on_a_blocked_loop_feeds_the_watchdog


class OwnCode(unittest.TestCase):
    def test_the_watchdog_is_fed_until_the_programs_own_code_hangs(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        for name in ("input", "output"):
            os.mkfifo(f"{folder}/{name}")
        pipe, _ = (self.enterContext(open(f"{folder}/{name}", "r+b", buffering=0))
                   for name in ("input", "output"))
        unit = Unit(self, BUILD / "examples/poll", WatchdogSec="2s", LimitCORE=0,
                    StandardInput=f"file:{folder}/input", StandardOutput=f"file:{folder}/output",
                    StandardError="journal").do("start")

        began = int(unit.show("WatchdogTimestampMonotonic"))
        manager.until(lambda: int(unit.show("WatchdogTimestampMonotonic")) > began, "a ping")
        pipe.write(bytes(100_000))  # Nobody reads its output, so it blocks in a write.
        self.assertEqual(unit.result(), "watchdog")


class Restarts(test_restarts.HandOver):
    test_many_connections_take_one_place_in_the_store = None
    test_too_many_descriptors_in_flight_mean_an_orderly_close = None
    test_connections_past_the_next_instances_limit_are_counted = None


class Upgrades(test_upgrade.Success):
    test_a_flipped_link_runs_the_new_release = None
    test_other_kinds_of_unit = None
    test_the_number_of_instances_is_capped = None


class UpgradedServers(test_server_upgrades.Moves):
    test_descriptors_do_not_pile_up = None
    test_more_clients_than_descriptors = None


if __name__ == "__main__":
    manager.main()
