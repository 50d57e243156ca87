"""A private dbus-daemon and clients for it. As a script, it makes `echo_load`'s calls."""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gi.repository import Gio, GLib

from harness import PATIENCE
from process import Process

ECHO = "org.example.Echo"

# It can activate only what is in `folder`.
CONFIG = """<busconfig><type>session</type><listen>unix:path={folder}/bus</listen>
<servicedir>{folder}</servicedir>
<policy context="default">
  <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>"""


class Client:
    def __init__(self, address):
        flags = Gio.DBusConnectionFlags
        self.connection = Gio.DBusConnection.new_for_address_sync(
            address, flags.AUTHENTICATION_CLIENT | flags.MESSAGE_BUS_CONNECTION, None, None)

    def call(self, name, path, interface, method, arguments):
        return self.connection.call_sync(name, path, interface, method, arguments, None, 0,
                                         PATIENCE * 1000, None).unpack()[0]

    def ask_bus(self, method, name):
        return self.call("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
                         method, GLib.Variant("(s)", (name,)))

    def echo(self, text, delay_ms=0, name=ECHO):
        return self.call(name, "/org/example/Echo", ECHO, "Echo",
                         GLib.Variant("(su)", (text, delay_ms)))


class Bus(Client):
    """A session bus that ends with `test`. `services` has the command for each name."""

    def __init__(self, test, services=None):
        self.folder = Path(test.enterContext(tempfile.TemporaryDirectory()))
        self.env = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.folder}/bus",
                    "HOME": str(self.folder), "XDG_RUNTIME_DIR": str(self.folder)}
        (self.folder / "config").write_text(CONFIG.format(folder=self.folder))
        for name, command in (services or {}).items():
            (self.folder / f"{name}.service").write_text(
                f"[D-BUS Service]\nName={name}\nExec={command}\n")
        self.daemon = Process(test, "dbus-daemon", "--nofork", "--print-address",
                              f"--config-file={self.folder}/config", env=self.env, notify=False)
        self.address = self.daemon.out.wait_for("unix:")
        super().__init__(self.address)


def echo_load(address, n_calls, idle):
    """Makes calls from two clients, which pause for about the idle timeout and never retry."""
    def keep_calling(seed):
        client, chance = Client(address), random.Random(seed)
        for number in range(n_calls // 2):
            assert client.echo(str(number), chance.choice((0, 0, 3))) == str(number)
            time.sleep(chance.uniform(0, 5 * idle))

    with ThreadPoolExecutor() as pool:
        list(pool.map(keep_calling, range(2)))


if __name__ == "__main__":
    echo_load(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
