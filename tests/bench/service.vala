/* SPDX-License-Identifier: MIT */

/* service-vala N [holds|upgrades]: what service.py does, in Vala. */

void time_holds (Gracewell.Lifecycle lifecycle, int count) throws Error {
    var began = get_monotonic_time ();

    for (var i = 0; i < count; i++)
        lifecycle.hold ("request").done ();
    print ("%f\n", (get_monotonic_time () - began) * 1000.0 / count);
    lifecycle.dismiss ();
}

void keep_descriptors (Gracewell.Lifecycle lifecycle, int count) throws Error {
    lifecycle.enable_upgrades ();
    for (var i = 0; i < count; i++)
        if (lifecycle.dup_kept_fd (@"input-$i") < 0)
            lifecycle.keep_fd (@"input-$i", 0);
}

int main (string[] args) {
    var count = int.parse (args[1]);
    var lifecycle = new Gracewell.Lifecycle ();

    try {
        if (args.length == 2)
            for (var i = 0; i < count; i++)
                lifecycle.on_stop ("hook", work => true);
        else if (args[2] == "holds")
            time_holds (lifecycle, count);
        else
            keep_descriptors (lifecycle, count);
    } catch (Error error) {
        lifecycle.fail (error);
    }
    return lifecycle.run ();
}
