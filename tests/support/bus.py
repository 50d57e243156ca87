"""A private dbus-daemon and clients for it. As a script, it makes `echo_load`'s calls."""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gi.repository import Gio, GLib

import manager
from harness import PATIENCE
from process import Process

ECHO = "org.example.Echo"
ECHO_PATH = "/org/example/Echo"

# It can activate only what is in `folder`, and has the limit of a real session bus.
CONFIG = """<busconfig><type>session</type><listen>unix:path={folder}/bus</listen>
<servicedir>{folder}</servicedir>
<limit name="max_replies_per_connection">50000</limit>
<policy context="default">
  <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>"""

# For the system bus of a container. It lets root's own tests through, and activates echo.service.
POLICY = """<busconfig><servicedir>/etc/dbus-1/activation</servicedir>
<policy user="root">
  <allow own_prefix="org.example"/><allow send_type="method_call"/>
</policy></busconfig>"""


class Client:
    def __init__(self, address, peer=False):
        flags = Gio.DBusConnectionFlags.AUTHENTICATION_CLIENT
        if not peer:
            flags |= Gio.DBusConnectionFlags.MESSAGE_BUS_CONNECTION
        self.peer = peer
        self.connection = Gio.DBusConnection.new_for_address_sync(address, flags, None, None)

    def begin_call(self, name, path, interface, method, arguments):
        """Returns a function that waits for the answer, once a bus has passed the call on."""
        results = []
        self.connection.call(name, path, interface, method, arguments, None, 0, PATIENCE * 1000,
                             None, lambda _, result: results.append(result))
        if not self.peer:
            self.ask_bus("NameHasOwner", name)

        def answer():
            while not results:
                GLib.MainContext.default().iteration(True)
            return next(iter(self.connection.call_finish(results[0]).unpack()), None)
        return answer

    def begin_echo(self, text, delay_ms=0, name=ECHO):
        return self.begin_call(name, ECHO_PATH, ECHO, "Echo",
                               GLib.Variant("(su)", (text, delay_ms)))

    def echo_one_way(self, text, delay_ms=0):
        call = Gio.DBusMessage.new_method_call(ECHO, ECHO_PATH, ECHO, "Echo")
        call.set_flags(Gio.DBusMessageFlags.NO_REPLY_EXPECTED)
        call.set_body(GLib.Variant("(su)", (text, delay_ms)))
        self.connection.send_message(call, 0)

    def proxy(self):
        return Gio.DBusProxy.new_sync(self.connection, 0, None, ECHO, ECHO_PATH, ECHO, None)

    def call(self, name, path, interface, method, arguments):
        return self.connection.call_sync(name, path, interface, method, arguments, None, 0,
                                         PATIENCE * 1000, None).unpack()[0]

    def ask_bus(self, method, name):
        return self.call("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
                         method, GLib.Variant("(s)", (name,)))

    def request_name(self, name):
        self.call("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
                  "RequestName", GLib.Variant("(su)", (name, 0)))

    def echo(self, text, delay_ms=0, name=ECHO):
        return self.call(name, ECHO_PATH, ECHO, "Echo", GLib.Variant("(su)", (text, delay_ms)))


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


def each_system_bus():
    """In a container, makes each installed daemon the system bus in turn and yields its address."""
    for path, text in {
        "system.d/example.conf": POLICY,
        f"activation/{ECHO}.service":
            f"[D-BUS Service]\nName={ECHO}\nExec=/bin/false\nUser=root\n"
            "SystemdService=echo.service",
    }.items():
        Path("/etc/dbus-1", path).parent.mkdir(exist_ok=True)
        Path("/etc/dbus-1", path).write_text(text)
    for daemon in manager.BUSES:
        print(f"# on {daemon}")
        yield manager.start_bus(daemon)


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
