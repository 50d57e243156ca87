// service.js N [holds|upgrades]: what service.py does, in GJS.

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
} else if (System.programArgs[1] === 'upgrades') {
    lifecycle.enable_upgrades();
    for (let i = 0; i < count; i++) {
        if (lifecycle.dup_kept_fd(`input-${i}`) < 0)
            lifecycle.keep_fd(`input-${i}`, 0);
    }
    System.exit(lifecycle.run());
} else {
    for (let i = 0; i < count; i++)
        lifecycle.on_stop('hook', () => true);
    System.exit(lifecycle.run());
}
