/* SPDX-License-Identifier: MIT */

/* ticker FILE: counts seconds, and saves the count however it is stopped. */

async void save (Gracewell.Work work, File file, int ticks) {
    try {
        yield file.replace_contents_bytes_async (new Bytes (@"$ticks\n".data), null, false, NONE,
                                                 work.get_cancellable (), null);
        work.done ();
    } catch (Error error) {
        work.finish (error);
    }
}

int main (string[] args) {
    if (args.length != 2) {
        printerr ("Usage: ticker FILE\n");
        return 1;
    }

    var lifecycle = new Gracewell.Lifecycle ();
    var file = File.new_for_path (args[1]);
    var ticks = 0;

    Timeout.add (1000, () => {
        ticks++;
        lifecycle.set_status (@"Counted to $ticks");
        return Source.CONTINUE;
    });
    lifecycle.on_stop ("save", work => {
        save.begin (work.defer (), file, ticks);
        return true;
    });
    return lifecycle.run ();
}
