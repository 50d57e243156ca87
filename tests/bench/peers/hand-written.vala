/* SPDX-License-Identifier: MIT */

/* What service.vala does, by hand. Its hold is GApplication's, which has no name or timeout. */

[CCode (has_target = false)]
delegate bool Hook ();

extern int sd_notify (int unset_environment, string state);

int serve (Hook[] hooks) {
    var loop = new MainLoop ();
    var status = 0;

    Unix.signal_add (ProcessSignal.TERM, () => {
        loop.quit ();
        return Source.CONTINUE;
    });
    sd_notify (0, "READY=1");
    loop.run ();
    sd_notify (0, "STOPPING=1");
    for (var i = hooks.length; i > 0; i--)
        status |= (int) !hooks[i - 1] ();
    return status;
}

int main (string[] args) {
    var count = int.parse (args[1]);

    if (args.length == 2) {
        var hooks = new Hook[count];

        for (var i = 0; i < count; i++)
            hooks[i] = () => true;
        return serve (hooks);
    }

    var application = new Application (null, 0);
    var began = get_monotonic_time ();

    for (var i = 0; i < count; i++) {
        application.hold ();
        application.release ();
    }
    print ("%f\n", (get_monotonic_time () - began) * 1000.0 / count);
    return 0;
}
