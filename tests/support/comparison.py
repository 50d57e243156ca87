"""Plays one scene with several variants of a service at once, under the real manager."""

import concurrent.futures
import dataclasses
import functools
import itertools
import os
import signal
import sys
import tempfile
import time
import unittest
from pathlib import Path

import manager
from harness import PATIENCE
from manager import UNIT_ENV, quote, run

# Scenes that outlast a default of 90 s are played only if this is set.
LONG = bool(os.environ.get("GRACEWELL_TEST_LONG"))

# The manager cannot be asked for the unit's settings.
NO_BUS = {"InaccessiblePaths": "/run/dbus /run/systemd/private"}

_numbers = itertools.count(1)


@dataclasses.dataclass
class Outcome:
    """What the program logged, the result of its first run, and the state that the unit came to."""
    lines: list
    result: str
    restarted: bool
    state: str


class Service:
    """A unit whose program takes a log file. `make_argv` gives its command for that file.

    In a setting, {log} is the log. `act` is what the scene does to it once it is starting.
    """

    def __init__(self, make_argv, settings, act, patience=PATIENCE):
        self.stem = f"scene-{next(_numbers)}"
        self.name = f"{self.stem}.service"
        self.log = Path(tempfile.gettempdir(), self.stem)
        self.act, self.patience = act, patience
        settings = {"Type": "notify", "RestartSec": "0", "LimitCORE": "0", **settings,
                    "ExecStopPost": "sh -c 'echo $$SERVICE_RESULT >>{log}.result'"}
        self.remains = "RemainAfterExit" in settings
        self.units = [self.name]
        if socket := settings.pop("socket", None):
            self.units.insert(0, f"{self.stem}.socket")
            self._write(self.units[0], "[Socket]", socket)
        strict = " ".join(quote(f"{key}={value}") for key, value in UNIT_ENV.items())
        command = " ".join(map(quote, make_argv(self.log)))
        self._write(self.name, f"[Service]\nEnvironment={strict}\nExecStart={command}", settings)

    def _write(self, name, head, settings):
        lines = [f"{key}={value}".format(log=self.log) for key, value in settings.items()]
        Path("/run/systemd/system", name).write_text("\n".join([head, *lines, ""]))

    def until(self, condition, what):
        deadline = time.monotonic() + self.patience
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise AssertionError(f"{self.name}: no {what} after {self.lines()}\n"
                                     + run("journalctl", "-o", "cat", "-u", self.name))
            time.sleep(0.05)
        return value

    def lines(self, suffix=""):
        path = Path(f"{self.log}{suffix}")
        return path.read_text().splitlines() if path.exists() else []

    def wait_for(self, line, count=1):
        self.until(lambda: self.lines().count(line) >= count, repr(line))

    def do(self, *words):
        run("systemctl", *words, self.name, check=False)

    def show(self, name):
        return run("systemctl", "show", "--value", "-p", name, self.name).strip()

    def wait_until_up(self):
        self.wait_for("up")
        self.until(lambda: self.show("SubState") == "running", "READY")
        # With so many scenes at once, the manager can take seconds to tell a unit its settings.
        pid = self.show("MainPID")
        self.until(lambda: not manager.is_asking(pid), "answer from the manager")

    def signal(self, number):
        """Signals the main process, as someone other than the manager."""
        os.kill(int(self.show("MainPID")), number)

    def _get_final_state(self):
        state = self.show("SubState")
        is_back = state == "running" and self.lines(".result") and self.lines()[-1] == "up"
        return state if is_back or state in ("dead", "failed", "exited") else None

    def play(self):
        run("systemctl", "start", "--no-block", *self.units)
        self.wait_for("started")
        self.act(self)
        if not self.remains:
            self.until(lambda: self.lines(".result"), "end")
        state = self.until(self._get_final_state, "final state")
        lines = [line for line in self.lines() if not line.startswith("#")]
        return Outcome(lines, next(iter(self.lines(".result")), ""), lines.count("started") > 1,
                       state)


def stop(service):
    service.wait_until_up()
    service.do("stop", "--no-block")


def restart(service):
    service.wait_until_up()
    service.do("restart", "--no-block")
    service.wait_for("up", 2)


def reload_and_stop(service):
    service.wait_until_up()
    service.do("reload")
    service.wait_for("reloaded")
    stop(service)


def reload_in_full_and_stop(service):
    service.wait_until_up()
    service.do("reload")
    assert "reloaded" in service.lines(), "the reload did not wait for the program"
    stop(service)


def send(number):
    def act(service):
        service.wait_until_up()
        service.signal(number)
    return act


def kill_all(service):
    service.wait_until_up()
    service.do("kill")


def nothing(service):
    pass


provoke = send(signal.SIGUSR1)


def provoke_and(then):
    def act(service):
        provoke(service)
        service.wait_for("done")
        then(service)
    return act


def outlive_watchdog_and_stop(service):
    service.wait_until_up()
    time.sleep(3.5)
    stop(service)


@dataclasses.dataclass
class Scene:
    """A unit's settings, the program's wishes, and what is done to it.

    `result` and `restarts` are what the plain variant comes to, and `line` is one that it logs. A
    subclass has make_argv(variant, log).
    """
    settings: dict
    wishes: str
    act: object
    result: str = "success"
    restarts: bool = False
    line: str = "saved"
    patience: int = PATIENCE

    def make_settings(self, variant):
        return self.settings

    def make_service(self, variant):
        return Service(lambda log: self.make_argv(variant, log), self.make_settings(variant),
                       self.act, self.patience)

    def check(self, test, variant, service, plain, ours):
        """Our variant is no worse in what it saved, in the unit's result, or in its restart."""
        both = f"\nplain: {plain}\n{variant}: {ours}"
        test.assertEqual([line for line in plain.lines if line not in ours.lines], [], both)
        test.assertEqual(ours.restarted, plain.restarted, both)
        if plain.result in ("success", ""):
            test.assertEqual((ours.result, ours.state), (plain.result, plain.state), both)


def main(list_scenes, variants):
    """Plays the scenes that are named on the command line, or all, and makes a test of each."""
    manager.enter()
    scenes = {name: scene for name, scene in list_scenes()
              if name in sys.argv[1:] or len(sys.argv) == 1}
    services = {(name, variant): scene.make_service(variant)
                for name, scene in scenes.items() for variant in ("plain", *variants)}
    run("systemctl", "daemon-reload")
    with concurrent.futures.ThreadPoolExecutor(48 if LONG else 12) as pool:
        played = {key: pool.submit(service.play) for key, service in services.items()}

    def check(test, name):
        scene, plain = scenes[name], played[name, "plain"].result()
        test.assertEqual((plain.result.replace("core-dump", "signal"), plain.restarted),
                         (scene.result, scene.restarts), plain)
        test.assertIn(scene.line, plain.lines)
        for variant in variants:
            scene.check(test, variant, services[name, variant], plain,
                        played[name, variant].result())

    tests = {f"test_{name}": functools.partialmethod(check, name) for name in scenes}
    sys.modules["__main__"].Scenes = type("Scenes", (unittest.TestCase,), tests)
    del sys.argv[1:]
    manager.main()
