"""gracewell run under the real managers, with Debian's redis-server and nginx."""

import json
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import manager
import test_units
from harness import BUILD, PATIENCE
from manager import Unit, run, until

GRACEWELL = BUILD / "src/cli/gracewell"

NGINX_CONF = """daemon off; user root; pid {0}/pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0};
  uwsgi_temp_path {0}; scgi_temp_path {0};
  server {{
    listen 127.0.0.1:8080; root {0};
    location /slow {{ limit_rate 200k; }}
    location /version {{ return 200 "{1}"; }}
  }}
}}"""


def wrap(test, *argv, **service):
    return Unit(test, GRACEWELL, "run", *argv, **{"KillMode": "mixed", **service})


class Managers(unittest.TestCase):
    def test_a_slow_stop_outlives_timeout_stop_sec(self):
        units = [wrap(self, "--before-stop", "sleep 1.2", "--after-stop", "sleep 1.3", "sh", "-c",
                      "trap 'sleep 1.2; exit 0' TERM; sleep 1000 & wait",
                      user=user, TimeoutStopSec=1).do("start") for user in (False, True)]
        for unit in units:
            unit.do("stop", "--no-block")
        for unit in units:
            self.assertEqual(unit.result(), "success")
            self.assertEqual([(record["STAGE"], record["HOOK"], record["OUTCOME"])
                              for record in unit.records("hook-ended")],
                             [("start", "sh", "clean"), ("pre-stop", "sleep 1.2", "clean"),
                              ("drain", "sh", "clean"), ("stop", "sleep 1.3", "clean")])
            self.assertNotIn("KillMode", "".join(unit.messages()))

    def test_a_slow_start_outlives_timeout_start_sec(self):
        unit = wrap(self, "--ready-when", "test -e /run/slow", "sh", "-c",
                    "sleep 1.3; touch /run/slow; exec sleep 1000", TimeoutStartSec=1).do("start")
        self.assertEqual(unit.show("SubState"), "running")

    def test_the_exit_status_and_the_audit(self):
        for status, result, verdict in ((0, "success", "clean"), (7, "exit-code", "failed")):
            unit = wrap(self, "sh", "-c", f"exit {status}").do("start")
            self.assertEqual((unit.result(), unit.show("ExecMainStatus")), (result, str(status)))
            run("journalctl", "--sync")
            self.assertEqual(json.loads(run(GRACEWELL, "audit", "--json", unit.name))["verdict"],
                             verdict)

    def test_the_default_kill_mode_is_reported(self):
        for user in (False, True):
            unit = wrap(self, "--before-stop", "sleep 1000", "sleep", "1000", user=user,
                        KillMode="control-group").do("start").do("stop", "--no-block")
            until(lambda: "needs KillMode=mixed" in "".join(unit.messages()), "the warning")
            unit.do("kill", "--signal=KILL", check=False)

    def test_socket_activation(self):
        unit = wrap(self, sys.executable, "-c", """
import os, socket
assert int(os.environ["LISTEN_PID"]) == os.getpid()
listener = socket.socket(fileno=3)
while True:
    listener.accept()[0].send(os.environ["LISTEN_FDNAMES"].encode())""",
                    socket={"ListenStream": "/run/wrapped", "FileDescriptorName": "door"})
        unit.systemctl("start", f"{unit.stem}.socket")
        for _ in range(2):
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(PATIENCE)
                client.connect("/run/wrapped")
                self.assertEqual(client.recv(9), b"door")
            self.assertEqual(unit.do("stop").result(), "success")


class Daemons(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_shipped_redis_unit(self):
        unit = "gracewell-redis.service"
        run("systemctl", "start", "user@1000.service")
        for kind, runtime in (("system", "/run"), ("user", "/run/user/1000")):
            systemctl = [*test_units.COMMANDS[kind], "systemctl", f"--{kind}"]
            cli = ["redis-cli", "-s", f"{runtime}/gracewell-redis/socket"]
            test_units.install(kind)
            test_units.Units.relax_for_sanitizers(self, kind, unit, systemctl)
            run(*systemctl, "daemon-reload")
            run(*systemctl, "start", unit)
            run(*cli, "set", "kept", kind)
            with subprocess.Popen([*cli, "subscribe", "lifecycle"], stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL, text=True) as subscriber:
                subscriber.stdout.readline()
                run(*systemctl, "restart", unit)
                self.assertIn("stopping", subscriber.stdout.read())
            self.assertEqual(run(*cli, "get", "kept"), f"{kind}\n")
            run(*systemctl, "stop", unit)
        self.assertEqual([record["GRACEWELL_OUTCOME"] for record in manager.journal(
            f"GRACEWELL_UNIT={unit}", "GRACEWELL_EVENT=exit")], ["clean"] * 4)

    def test_redis_speaking_sd_notify(self):
        path = self.folder / "socket"
        unit = wrap(self, "--notify", "redis-server", "--supervised", "systemd", "--port", "0",
                    "--unixsocket", path, "--dir", self.folder).do("start")
        self.assertEqual(run("redis-cli", "-s", path, "ping"), "PONG\n")
        unit.wait_for("StatusText", "Ready to accept connections")
        run("redis-cli", "-s", path, "shutdown")
        self.assertEqual(unit.result(), "success")
        self.assertEqual(unit.records("exit")[0]["REASON"], "finished")

    def test_nginx_reloads_and_finishes_its_downloads(self):
        conf, url = self.folder / "nginx.conf", "http://127.0.0.1:8080"
        conf.write_text(NGINX_CONF.format(self.folder, "one"))
        (self.folder / "slow").write_bytes(bytes(400_000))
        unit = wrap(self, "--signal", "QUIT", "--ready-when", f"curl -f {url}/version",
                    "nginx", "-e", "stderr", "-c", conf, ExecReload="kill -HUP $MAINPID")
        unit.do("start")
        self.assertEqual(run("curl", f"{url}/version"), "one")
        conf.write_text(NGINX_CONF.format(self.folder, "two"))
        unit.do("reload")
        until(lambda: run("curl", f"{url}/version") == "two", "the reload")

        with subprocess.Popen(["curl", "-sN", f"{url}/slow"], stdout=subprocess.PIPE) as download:
            first = download.stdout.read(1)
            unit.do("stop", "--no-block")
            self.assertEqual(len(first + download.stdout.read()), 400_000)
        self.assertEqual(unit.result(), "success")
        self.assertNotIn("left behind", "".join(unit.messages()))


if __name__ == "__main__":
    manager.main()
