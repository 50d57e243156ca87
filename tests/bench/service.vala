/* SPDX-License-Identifier: MIT */

/* service-vala N: a service with N stop hooks. With `holds` after N, prints ns for each hold. */

int main (string[] args) {
    var count = int.parse (args[1]);
    var lifecycle = new Gracewell.Lifecycle ();

    if (args.length == 2) {
        for (var i = 0; i < count; i++)
            lifecycle.on_stop ("hook", work => true);
        return lifecycle.run ();
    }

    var began = get_monotonic_time ();

    try {
        for (var i = 0; i < count; i++)
            lifecycle.hold ("request").done ();
    } catch (Error problem) {
        error ("%s", problem.message);
    }
    print ("%f\n", (get_monotonic_time () - began) * 1000.0 / count);
    lifecycle.dismiss ();
    return 0;
}
