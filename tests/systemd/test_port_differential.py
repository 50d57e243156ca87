"""Porting a service to the library never makes its unit less safe.

Each scene is played with a GLib service that is written by hand, and with its port.
"""

import signal

import comparison
import manager
from comparison import (NO_BUS, kill_all, nothing, outlive_watchdog_and_stop, provoke,
                        reload_and_stop, reload_in_full_and_stop, restart, send, stop)
from harness import BUILD


class Scene(comparison.Scene):
    def make_argv(self, variant, log):
        return [BUILD / "tests/support/port-puppet", "by-hand" if variant == "plain" else "ported",
                log, *self.wishes.split()]


def stop_while_starting(service):
    service.do("stop", "--no-block")


def list_scenes():
    yield "slow_within_the_timeout", Scene({"Type": "simple", "TimeoutStopSec": "20"}, "save=15.7",
                                           stop)
    yield "stop", Scene({}, "", stop)
    yield "restart", Scene({}, "", restart, restarts=True)
    yield "sigint", Scene({"KillSignal": "SIGINT"}, "", stop)
    yield "send_sighup", Scene({"SendSIGHUP": "yes"}, "deaf=1", stop)
    yield "unasked", Scene(NO_BUS, "", stop)
    yield "stop_while_starting", Scene({}, "start=1.5", stop_while_starting)
    yield "systemctl_kill", Scene({"Restart": "on-failure"}, "", kill_all)
    yield "killed_from_outside", Scene({"Restart": "always"}, "", send(signal.SIGTERM),
                                       restarts=True)
    yield "sigint_twice", Scene(
        {"KillSignal": "SIGINT", "ExecStop": "sh -c 'kill -INT $$MAINPID; sleep 0.5'"}, "save=1.5",
        stop)
    yield "slow_self_stop_with_no_timer", Scene({"Type": "simple", "TimeoutStopSec": "1"}, "save=2",
                                                provoke)
    yield "slow_start_with_no_timer", Scene({"Type": "simple", "TimeoutStartSec": "1"}, "start=2",
                                            stop)

    yield "exec_stop_after_exit", Scene({"ExecStop": "sh -c 'echo ExecStop >>{log}'"}, "",
                                        provoke, line="ExecStop")
    yield "remains_after_exit", Scene({"RemainAfterExit": "yes"}, "", provoke, "")
    yield "fails", Scene({"Restart": "on-failure"}, "status=7", provoke, "exit-code", True)
    yield "forces_restart", Scene({"SuccessExitStatus": "7", "RestartForceExitStatus": "7"},
                                  "status=7", provoke, restarts=True)
    yield "fails_to_start", Scene({"Restart": "on-failure"}, "start=fail", nothing, "exit-code",
                                  True, "started")
    yield "crashes", Scene({"Restart": "on-abnormal"}, "on-usr1=crash", provoke, "signal", True,
                           "up")

    watchdog = {"WatchdogSec": "3", "Restart": "on-watchdog"}
    yield "pings", Scene(watchdog, "", outlive_watchdog_and_stop)
    yield "freezes", Scene(watchdog, "on-usr1=freeze", provoke, "watchdog", True, "up")
    yield "reload", Scene({"ExecReload": "kill -HUP $MAINPID"}, "", reload_and_stop)
    if manager.version() >= 253:
        yield "notify_reload", Scene({"Type": "notify-reload"}, "", reload_in_full_and_stop)

    if comparison.LONG:
        yield from list_long_scenes()


def list_long_scenes():
    for name, hidden in (("", {}), ("unasked_", NO_BUS)):
        yield f"long_{name}save", Scene({**hidden, "TimeoutStopSec": "10min"}, "save=100", stop,
                                        patience=200)
        yield f"long_{name}start", Scene({**hidden, "TimeoutStartSec": "infinity"}, "start=100",
                                         stop, patience=200)
        yield f"long_{name}never_ready", Scene(
            {**hidden, "TimeoutStartSec": "95", "TimeoutStopSec": "2", "Restart": "on-abnormal"},
            "start=1000", nothing, "timeout", True, "up", 250)


if __name__ == "__main__":
    comparison.main(list_scenes, ["ported"])
