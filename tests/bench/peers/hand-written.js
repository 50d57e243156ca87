// What service.js does, by hand. Its hold is GApplication's, which has no name or timeout.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import System from 'system';

const SIGTERM = 15;

function notify(text) {
    Gio.Socket.new(Gio.SocketFamily.UNIX, Gio.SocketType.DATAGRAM, 0)
        .send_to(Gio.UnixSocketAddress.new(GLib.getenv('NOTIFY_SOCKET')), text, null);
}

function serve(hooks) {
    const loop = new GLib.MainLoop(null, false);

    GLib.unix_signal_add(GLib.PRIORITY_DEFAULT, SIGTERM, () => loop.quit());
    notify('READY=1');
    loop.run();
    notify('STOPPING=1');
    return hooks.reverse().map(hook => hook()).includes(false) ? 1 : 0;
}

const count = Number(System.programArgs[0]);

if (System.programArgs[1] === 'holds') {
    const application = new Gio.Application();
    const began = GLib.get_monotonic_time();

    for (let i = 0; i < count; i++) {
        application.hold();
        application.release();
    }
    print((GLib.get_monotonic_time() - began) * 1000 / count);
} else {
    System.exit(serve(Array.from({length: count}, () => () => true)));
}
