"""Lands a stop, a restart, a second upgrade or a SIGKILL at every step of an upgrade.

The steps at which an instance can be halted are each played once. The switch itself cannot be
halted, so it is aimed at with seeded delays: GRACEWELL_RUNS says how many times for each event.
"""

import contextlib
import os
import random
import signal
import tempfile
import time
from pathlib import Path

import manager
from manager import until
from upgrading import GRACEWELL, Case, ask_pid, connect, is_alive

SUCCESSORS_STEPS = ["main", "start"]
PREDECESSORS_STEPS = ["pre-stop", "drain", "stop"]


class Interrupted(Case):
    def begin_event(self, event, unit, old, new):
        """Returns the command that is still to be waited for, if there is one."""
        if event in ("stop", "restart"):
            return self.begin("systemctl", event, unit.name)
        if event == "upgrade":
            return self.begin(GRACEWELL, "upgrade", self.main_pid(unit))
        with contextlib.suppress(ProcessLookupError):
            os.kill(old if event == "kill-old" else new, signal.SIGKILL)

    def land(self, event, step, unit, delay):
        """Returns the PIDs of both instances, once every command has ended."""
        old = self.main_pid(unit)
        starting = self.director.halt("main" if step == "main" else "start")
        stopping = self.director.halt(step) if step in PREDECESSORS_STEPS else None
        reload = self.begin("systemctl", "reload", unit.name)
        new = starting.wait()
        if stopping:
            starting.release()
            self.assertEqual(stopping.wait(), old)

        if step == "switch" and event.startswith("kill"):
            starting.release()
            time.sleep(delay / 3)
        command = self.begin_event(event, unit, old, new)
        if step == "switch":
            time.sleep(delay)
        elif event in ("stop", "restart"):
            unit.wait_for("ActiveState", "deactivating")
        elif event == "upgrade":
            self.finish(command)
        (stopping or starting).release()

        self.finish(reload)
        if command and command.returncode is None:
            self.finish(command)
        if event.startswith("kill"):
            victim = Path(f"/proc/{old if event == 'kill-old' else new}")
            until(lambda: not victim.exists(), "the manager to notice")
        return old, new

    def list_served(self, unit):
        return {int(record["_PID"]) for record in unit.records("ready")}

    def wait_until_quiet(self, event, unit):
        def is_quiet():
            processes = self.list_processes(unit)
            if event == "stop":
                return processes == [] and unit.show("ActiveState") == "inactive"
            # A successor that is the main process but was never told to take over is about to fail.
            return (processes == [self.main_pid(unit)] and unit.show("SubState") == "running"
                    and processes[0] in self.list_served(unit))

        until(is_quiet, "the unit to come to rest")

    def check_instances(self, event, unit, killed):
        """No hook ran twice. Whoever served has run them all and has a clean exit record."""
        exits = {int(record["_PID"]): record["OUTCOME"] for record in unit.records("exit")}
        served = self.list_served(unit)
        for pid in {visit.pid for visit in self.director.visits}:
            points = self.director.points_of(pid)
            self.assertEqual(len(points), len(set(points)), points)
            if pid in killed or is_alive(pid):
                continue
            self.assertIn(pid, exits)
            if pid in served:
                self.assertEqual((exits[pid], points[-1]), ("clean", "stop"))
                self.assertLessEqual(set(PREDECESSORS_STEPS), set(points))
            else:
                self.assertFalse({"pre-stop", "stop"} & set(points), points)

    def play(self, event, step, delay=0, kill_mode="mixed"):
        address = Path(self.enterContext(tempfile.TemporaryDirectory()), "socket")
        unit = self.start(f"main serve={address}", FileDescriptorStoreMax=16, Restart="on-failure",
                          RestartSec=0, KillMode=kill_mode)
        with connect(address) as client:
            ask_pid(client)
            old, new = self.land(event, step, unit, delay)
            self.wait_until_quiet(event, unit)

            # The manager kills what is left of a unit whose main process was killed.
            has_crashed = unit.show("NRestarts") != "0"
            killed = {old, new} if has_crashed else {{"kill-old": old, "kill-new": new}.get(event)}
            self.assertFalse(has_crashed and not event.startswith("kill"), unit.messages())
            self.check_instances(event, unit, killed)

            if event == "stop":
                self.assertEqual(unit.result(), "success")
                return
            if not has_crashed and (event != "kill-old" or step == "stop"):
                self.assertEqual(ask_pid(client), self.main_pid(unit), unit.messages())
        with connect(address) as client:
            self.assertEqual(ask_pid(client), self.main_pid(unit))
        unit.wait_for("NFileDescriptorStore", "2")  # the listener, and one empty queue
        self.assertEqual(unit.do("stop").result(), "success")

    def play_every_step(self, event):
        for step in SUCCESSORS_STEPS + PREDECESSORS_STEPS:
            print(f"# {event} at {step}")
            self.play(event, step)

        dice = random.Random(1)
        for _ in range(int(os.environ.get("GRACEWELL_RUNS", 4))):
            delay, kill_mode = dice.uniform(0, 0.015), dice.choice(["mixed", "control-group"])
            print(f"# {event} {delay:.4f} s from the switch, with KillMode={kill_mode}")
            self.play(event, "switch", delay, kill_mode)

    def test_a_stop(self):
        self.play_every_step("stop")

    def test_a_restart(self):
        self.play_every_step("restart")

    def test_a_second_upgrade(self):
        self.play_every_step("upgrade")

    def test_the_predecessor_is_killed(self):
        self.play_every_step("kill-old")

    def test_the_successor_is_killed(self):
        self.play_every_step("kill-new")


if __name__ == "__main__":
    manager.main()
