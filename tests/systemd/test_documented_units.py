"""The two units of docs/units.md do what the page says, and get no finding and no warning."""

import re
import unittest
from pathlib import Path

import manager
from harness import BUILD, SOURCE
from manager import Unit, run

GRACEWELL = BUILD / "src/cli/gracewell"
SERVICE, SERVER = re.findall(r"(?ms)^```ini\n(\[.*?)^```$", (SOURCE / "docs/units.md").read_text())


class Documented(unittest.TestCase):
    def install(self, text, command):
        unit = Unit(self, "true")
        environment = " ".join(f"{key}={value}" for key, value in manager.UNIT_ENV.items())
        text = text.replace("/usr/bin/example", command).replace("=gracewell ", f"={GRACEWELL} ")
        Path("/run/systemd/system", unit.name).write_text(f"{text}Environment={environment}\n")
        run("systemctl", "daemon-reload")
        return unit.do("start")

    def assert_faultless(self, unit):
        self.assertIn("nothing to change", run(GRACEWELL, "check", unit.name))
        self.assertEqual(unit.do("stop").result(), "success")
        self.assertEqual(unit.records("warning"), [])

    def test_the_service(self):
        self.assert_faultless(self.install(SERVICE, f"{BUILD}/examples/hello").do("restart"))

    def test_the_server(self):
        unit = self.install(SERVER, f"{BUILD}/examples/http-server --listen 127.0.0.1:8080")
        for _ in range(7):
            unit.do("restart")
        pid = unit.show("MainPID")
        self.assertNotEqual(unit.do("reload").show("MainPID"), pid)
        self.assertEqual(run("curl", "-sf", "127.0.0.1:8080/health").strip(), "running")
        self.assert_faultless(unit)


if __name__ == "__main__":
    manager.main()
