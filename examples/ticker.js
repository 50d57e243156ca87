#!/usr/bin/env -S gjs -m
// SPDX-License-Identifier: MIT

// ticker.js FILE: counts seconds, and saves the count however it is stopped.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Gracewell from 'gi://Gracewell?version=1';
import System from 'system';

Gio._promisify(Gio.File.prototype, 'replace_contents_bytes_async', 'replace_contents_finish');

/**
 * @param {Gio.File} file
 * @returns {Promise<number>} the exit status
 */
async function main(file) {
    const lifecycle = new Gracewell.Lifecycle();
    let ticks = 0;

    setInterval(() => lifecycle.set_status(`Counted to ${++ticks}`), 1000);
    lifecycle.on_stop('save', async work => {
        await file.replace_contents_bytes_async(new TextEncoder().encode(`${ticks}\n`), null, false,
            Gio.FileCreateFlags.NONE, work.get_cancellable());
    });
    return await lifecycle.run_async();
}

if (System.programArgs.length !== 1) {
    printerr('Usage: ticker.js FILE');
    System.exit(1);
}
System.exit(await main(Gio.File.new_for_path(System.programArgs[0])));
