// service.js N: a service with N stop hooks. With `holds` after N, prints ns for each hold.

import GLib from 'gi://GLib';
import Gracewell from 'gi://Gracewell?version=1';
import System from 'system';

const count = Number(System.programArgs[0]);
const lifecycle = new Gracewell.Lifecycle();

if (System.programArgs[1] === 'holds') {
    const began = GLib.get_monotonic_time();

    for (let i = 0; i < count; i++)
        lifecycle.hold('request').done();
    print((GLib.get_monotonic_time() - began) * 1000 / count);
    lifecycle.dismiss();
} else {
    for (let i = 0; i < count; i++)
        lifecycle.on_stop('hook', () => true);
    System.exit(lifecycle.run());
}
