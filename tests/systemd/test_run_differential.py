"""gracewell run is never less safe than no wrapper.

Each scene is a unit's settings, a behaviour of the program and something that happens to it. It is
played with the plain program, under a bare `gracewell run`, and under one with hooks.
"""

import dataclasses
import os
import signal
import sys

import comparison
import manager
from comparison import (NO_BUS, kill_all, nothing, outlive_watchdog_and_stop, provoke, provoke_and,
                        reload_and_stop, reload_in_full_and_stop, restart, send, stop)
from harness import BUILD, SOURCE

RUN = [BUILD / "src/cli/gracewell", "run"]
STAND_IN = [sys.executable, "-IS", SOURCE / "tests/support/stand_in.py"]

KILL_MODES = {"default": {}, "mixed": {"KillMode": "mixed"}, "process": {"KillMode": "process"}}
MIXED = KILL_MODES["mixed"]


def stop_and_look_for_worker(service):
    stop(service)
    service.until(lambda: service.lines(".result"), "end")
    worker = int(next(line for line in service.lines() if line.startswith("# worker")).split()[2])
    os.kill(worker, signal.SIGTERM)
    service.wait_for("worker saved")


@dataclasses.dataclass
class Scene(comparison.Scene):
    options: tuple = ()
    script: bool = False
    also: str = "started"  # A line that is logged under the wrapper, even if not without it.
    hears_the_same: bool = True  # The program gets the same signals as without the wrapper.

    def make_argv(self, variant, log):
        argv = [*STAND_IN, log, *self.wishes.split()]
        if self.script:
            argv = ["sh", "-c", '"$@"; exit', "-", *argv]
        options = [*self.options]
        if self.settings.get("Type") not in ("simple", "forking"):
            options += ["--notify"]
        if variant == "hooks":
            options += ["--before-stop", f"touch {log}.before",
                        "--after-stop", f"cp {log} {log}.after"]
        return argv if variant == "plain" else [*RUN, *options, "--", *argv]

    def make_settings(self, variant):
        if self.settings.get("Type") == "forking" and variant != "plain":
            return {**self.settings, "Type": "notify"}
        return self.settings

    def check(self, test, variant, service, plain, ours):
        super().check(test, variant, service, plain, ours)
        test.assertIn(self.also, ours.lines, variant)
        if self.hears_the_same:
            test.assertEqual(*([line for line in sorted(outcome.lines) if "got" in line]
                               for outcome in (plain, ours)), variant)
        if plain.result not in ("success", ""):
            test.assertNotEqual(ours.result, "success", variant)

        # The hooks do their job too: the last one sees all that the program saved.
        if variant == "hooks" and self.act is stop and self.result == "success":
            test.assertTrue(os.path.exists(f"{service.log}.before"))
            test.assertEqual([line for line in service.lines(".after") if "saved" in line],
                             [line for line in service.lines() if "saved" in line])


def list_scenes():
    yield "slow_within_the_timeout", Scene({"Type": "simple", "TimeoutStopSec": "20"}, "save=15.7",
                                           stop)
    for mode, kill in KILL_MODES.items():
        yield f"stop_{mode}", Scene(kill, "", stop)
        yield f"sigquit_{mode}", Scene({**kill, "KillSignal": "SIGQUIT"}, "", stop)
    for mode, kill in list(KILL_MODES.items())[:2]:
        yield f"sigint_{mode}", Scene({**kill, "KillSignal": "SIGINT"}, "", stop)
        yield f"simple_{mode}", Scene({**kill, "Type": "simple"}, "", stop)
        yield f"send_sighup_{mode}", Scene({**kill, "SendSIGHUP": "yes"}, "deaf=1 save=2", stop)
        yield f"unasked_sigquit_{mode}", Scene({**kill, **NO_BUS, "KillSignal": "SIGQUIT"}, "",
                                               stop)
        yield f"slow_worker_{mode}", Scene(kill, "worker=slow", stop, also="worker saved")
        yield f"crash_with_worker_{mode}", Scene(
            {**kill, "Restart": "on-abnormal"}, "worker=slow on-usr1=crash", provoke,
            "signal", True, "up")
        yield f"script_without_exec_{mode}", Scene(
            {**kill, "NotifyAccess": "all"}, "", stop, line="up", script=True, also="saved",
            hears_the_same=False)

    quick = {"TimeoutStopSec": "5"}
    yield "restart_signal", Scene({**MIXED, "RestartKillSignal": "SIGUSR2"}, "", restart,
                                  restarts=True, line="got SIGUSR2")
    yield "systemctl_kill", Scene({**MIXED, "Restart": "on-failure"}, "", kill_all)
    yield "unasked_slow_worker", Scene(NO_BUS, "worker=slow", stop, line="worker saved")
    yield "stubborn_worker_mixed", Scene({**MIXED, **quick}, "worker=stubborn", stop)
    yield "stubborn_worker_simple", Scene({**MIXED, **quick, "Type": "simple"}, "worker=stubborn",
                                          stop)
    yield "stubborn_worker_after_exit_mixed", Scene(
        {**MIXED, **quick, "Restart": "on-abnormal"}, "worker=stubborn on-usr1=exit", provoke,
        line="up")
    yield "stubborn_worker_after_exit", Scene(
        {**quick, "Restart": "on-abnormal"}, "worker=stubborn on-usr1=exit", provoke,
        "timeout", True, "up")
    for name, hidden in (("", {}), ("unasked_", NO_BUS)):
        yield f"{name}worker_outlives_the_unit", Scene(
            {"KillMode": "process", **hidden}, "worker=slow", stop_and_look_for_worker,
            line="worker saved")

    yield "extends_its_stop", Scene({**MIXED, **quick}, "save=6 extend=1", stop)
    yield "hangs_simple", Scene({**quick, "Type": "simple"}, "save=never", stop, "timeout",
                                line="up")
    yield "hangs_stopping_itself", Scene(
        {**MIXED, **quick, "Restart": "on-abnormal"}, "save=never on-usr1=stopping", provoke,
        "timeout", True, "up", options=("--kill-timeout", "5s"))
    yield "stops_itself", Scene({"Restart": "always"}, "on-usr1=stopping", provoke, restarts=True)
    yield "exits_before_ready", Scene({"Restart": "on-abnormal"}, "start=exit", nothing,
                                      "protocol", True, "started")

    yield "exits_143", Scene({**MIXED, "SuccessExitStatus": "143"}, "status=143", stop)
    yield "exits_143_when_killed", Scene({"Restart": "on-failure"}, "status=143",
                                         send(signal.SIGTERM), "exit-code", True)
    yield "dies_of_its_stop_signal", Scene(MIXED, "status=signal", stop)
    yield "dies_of_sigterm_alone", Scene({"Restart": "on-failure"}, "on-usr1=kill", provoke,
                                         line="up")
    # With the wrapper dead, the program may get the manager's SIGTERM before it is killed too.
    yield "is_killed", Scene({"Restart": "on-abort"}, "worker=slow", send(signal.SIGKILL),
                             "signal", True, "worker saved", hears_the_same=False)
    exits = "on-usr1=exit status=7"
    yield "fails", Scene({"Restart": "on-failure"}, exits, provoke, "exit-code", True, "up")
    yield "fails_normally", Scene({"Restart": "on-abnormal"}, exits, provoke, "exit-code",
                                  line="up")
    yield "prevents_restart", Scene({"Restart": "always", "RestartPreventExitStatus": "7"}, exits,
                                    provoke, "exit-code", line="up")
    yield "forces_restart", Scene({"SuccessExitStatus": "7", "RestartForceExitStatus": "7"}, exits,
                                  provoke, "success", True, "up")

    yield "exec_stop_after_exit", Scene({"ExecStop": "sh -c 'echo ExecStop >>{log}'"},
                                        "on-usr1=exit", provoke, line="ExecStop")
    yield "exec_stop_signals", Scene(
        {**MIXED, "ExecStop": "sh -c 'kill -INT $$MAINPID; sleep 0.5'"}, "save=5", stop,
        line="got SIGINT")
    yield "remains_after_exit", Scene({"RemainAfterExit": "yes"}, "on-usr1=exit", provoke, "",
                                      line="up")

    watchdog = {"WatchdogSec": "3", "Restart": "on-watchdog"}
    yield "pings", Scene(watchdog, "", outlive_watchdog_and_stop)
    yield "stops_pinging", Scene({**watchdog, **MIXED}, "on-usr1=freeze", provoke, "watchdog", True,
                                 "up")
    yield "hangs_after_sigterm", Scene(watchdog, "save=never", send(signal.SIGTERM), "watchdog",
                                       True, "up")
    yield "saves_past_its_watchdog", Scene({**watchdog, **MIXED}, "save=4", stop)
    yield "triggers_watchdog", Scene(watchdog, "on-usr1=trigger", provoke, "watchdog", True, "up")

    yield "store", Scene({**MIXED, "FileDescriptorStoreMax": "4"}, "on-usr1=store",
                         provoke_and(restart), restarts=True, line="cache is warm")
    yield "socket", Scene(
        {"socket": {"ListenStream": "{log}.socket", "FileDescriptorName": "door"}}, "", stop,
        line="door is open")
    yield "reload", Scene({"ExecReload": "kill -HUP $MAINPID"}, "", reload_and_stop)
    if manager.version() >= 253:
        yield "notify_reload", Scene({"Type": "notify-reload"}, "", reload_in_full_and_stop)
    yield "child_is_not_heard", Scene(MIXED, "on-usr1=child-stopping", provoke_and(stop))

    yield "names_a_new_main_process", Scene(MIXED, "on-usr1=upgrade", provoke_and(stop))
    yield "writes_a_new_pid_file", Scene({**MIXED, "PIDFile": "{log}.pid"}, "on-usr1=pid-file",
                                         provoke_and(stop))
    yield "helper_is_no_daemon", Scene({**MIXED, **quick, "Restart": "always"},
                                       "worker=detached on-usr1=exit", provoke, "success", True,
                                       "up")
    yield "daemon", Scene({**MIXED, "Type": "forking"}, "daemon=1", stop, line="up")

    if comparison.LONG:
        yield from list_long_scenes()


def list_long_scenes():
    def scene(settings, *rest, **keywords):
        return Scene({**MIXED, **settings}, *rest, patience=200, **keywords)

    for name, hidden in (("", {}), ("unasked_", NO_BUS)):
        yield f"long_{name}save", scene({**hidden, "TimeoutStopSec": "10min"}, "save=100", stop)
        yield f"long_{name}start", scene({**hidden, "TimeoutStartSec": "infinity"}, "start=100",
                                         stop)
        yield f"long_{name}hang", scene({**hidden, "TimeoutStopSec": "95"}, "save=never", stop,
                                        "timeout", line="up")
        yield f"long_{name}never_ready", scene(
            {**hidden, "TimeoutStartSec": "95", "Restart": "on-abnormal"}, "start=never", nothing,
            "timeout", True)


if __name__ == "__main__":
    comparison.main(list_scenes, ["bare", "hooks"])
