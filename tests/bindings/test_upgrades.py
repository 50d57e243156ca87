"""Upgrades and kept descriptors from Python, GJS and Vala, under the real systemd."""

import shutil
import unittest

import languages
import manager
from harness import BUILD, SOURCE
from manager import Unit, until

FIRST_START = ["predecessor 0, kept 0"]
UPGRADE = ["predecessor 1, kept 1", "upgraded 1, successor 1", "predecessor gone"]
RESTART = ["upgraded 0, successor 0", "predecessor 0, kept 1"]


class AnyLanguage:
    def play(self, *words):
        settings = [f"{name}={value}" for name, value in languages.ENV.items()]
        unit = Unit(self, shutil.which("env"), *settings, *languages.command(self.scenes),
                    "upgrade", *words, KillMode="mixed", FileDescriptorStoreMax=4).do("start")
        expected = list(FIRST_START)

        def said():
            return [line.removeprefix("scene: ") for line in unit.messages() if "scene: " in line]

        def expect(lines):
            """Two processes write these, so their order in the journal is not fixed."""
            expected.extend(lines)
            until(lambda: len(said()) >= len(expected), f"{expected} from {unit.name}")
            self.assertCountEqual(said(), expected)

        # The first has the signal's action, and the second a reload hook that makes the call.
        for name in ("SIGUSR2", "SIGHUP"):
            predecessor = unit.show("MainPID")
            manager.run("kill", "-s", name, predecessor)
            expect(UPGRADE)
            self.assertNotEqual(unit.show("MainPID"), predecessor)

        unit.do("restart")
        expect(RESTART)
        self.assertEqual(unit.do("stop").result(), "success")

    def test_a_signal_and_a_call_upgrade_and_a_descriptor_is_kept(self):
        self.play()


class Python(AnyLanguage, unittest.TestCase):
    scenes = SOURCE / "tests/bindings/scenes.py"

    def test_the_same_on_asyncio(self):
        self.play("on-asyncio")


class Gjs(AnyLanguage, unittest.TestCase):
    scenes = SOURCE / "tests/bindings/scenes.js"


class Vala(AnyLanguage, unittest.TestCase):
    scenes = BUILD / "tests/bindings/scenes"


if __name__ == "__main__":
    manager.main()
