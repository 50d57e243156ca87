/* SPDX-License-Identifier: MIT */

/* scenes SCENE [ARGUMENT]: what test_bindings.py plays in Vala. It prints what happens. */

delegate void Step ();

Gracewell.Lifecycle lifecycle;
Object kept;

bool say (string text) {
    print ("%s\n", text);
    return true;
}

bool say_name (Gracewell.Work work) throws Error {
    return say (work.get_name ());
}

bool run_out_of_space (Gracewell.Work work) throws Error {
    throw new IOError.NO_SPACE ("disk full");
}

/* The low priority keeps it behind any step that the lifecycle is ready to take. */
void soon (owned Step step) {
    Timeout.add (20, () => {
        step ();
        return Source.REMOVE;
    }, Priority.LOW);
}

void on_cancelled (Cancellable cancellable, owned Step step) {
    cancellable.connect (() => soon (() => step ()));
}

void on_draining (owned Step step) {
    on_cancelled (lifecycle.get_cancellable (RUNNING), (owned) step);
}

bool finish_when_cancelled (Gracewell.Work work, string? words) {
    var deferred = work.defer ();

    on_cancelled (work.get_cancellable (), () => {
        if (words != null)
            say (words);
        deferred.finish (null);
    });
    return true;
}

void stages () throws Error {
    lifecycle.on (START, "start", say_name).set_undo (work => say ("undo"));
    lifecycle.on (JOB, "job", work => finish_when_cancelled (work, "job ended") && say ("job"));
    lifecycle.on (RELOAD, "reload", say_name);
    lifecycle.on (PRE_STOP, "pre-stop", say_name);
    lifecycle.on (DRAIN, "drain", say_name);
    var urgent = new Gracewell.Hook (STOP, "urgent", say_name);
    urgent.set_priority (1);
    urgent.set_timeout (Gracewell.FOREVER);
    lifecycle.add_hook (urgent);
    lifecycle.remove_hook (lifecycle.on_stop ("removed", say_name));
    lifecycle.stopping.connect (cause => {
        say (@"signal $(cause.signal_number) from $(cause.sender_pid)");
    });
}

void concurrent () {
    var waiting = new GenericArray<Gracewell.Work> ();

    foreach (var name in new string[] { "a", "b" }) {
        var hook = lifecycle.on_stop (name, work => {
            waiting.add (work.defer ());
            if (waiting.length == 2) {
                soon (() => {
                    say ("met");
                    waiting.foreach (each => each.finish (null));
                });
            }
            return true;
        });

        hook.set_flags (CONCURRENT);
        hook.set_priority (1);
    }
}

void threads () {
    var events = new AsyncQueue<string> ();

    lifecycle.on_stop ("block", work => {
        soon (() => events.push ("the loop ran"));
        work.progress ("waiting for the loop");
        return say (events.pop ());
    }).set_flags (THREAD);
    lifecycle.on (JOB, "worker", work => {
        work.get_cancellable ().connect (() => events.push ("cancelled"));
        return say ("working") && say (events.pop ());
    }).set_flags (THREAD);
}

void failures () {
    lifecycle.on_stop ("optional", run_out_of_space).set_flags (OPTIONAL);
    lifecycle.on_stop ("stall", work => finish_when_cancelled (work, null)).set_timeout (1000);
    lifecycle.on_stop ("deferred", work => {
        var deferred = work.defer ();

        soon (() => deferred.finish (new IOError.NO_SPACE ("disk full")));
        return true;
    });
    lifecycle.on_stop ("false", work => false);
    lifecycle.on_stop ("throw", run_out_of_space);
    lifecycle.hook_failed.connect ((name, error) => {
        say (name + ((error is IOError.NO_SPACE) ? ": no space"
                     : (error is Gracewell.Error.TIMED_OUT) ? ": timed out" : ": failed"));
    });
    lifecycle.stopped.connect (() => {
        var errors = lifecycle.list_errors ();

        say (@"$(errors.length) errors, first $(errors[0].message)");
    });
}

void failed_start () {
    lifecycle.on (START, "one", say_name).set_undo (work => say ("undo one"));
    lifecycle.on (START, "two", work => {
        throw new IOError.NOT_FOUND ("no database");
    }).set_undo (work => say ("undo two"));
}

void hold () throws Error {
    var work = lifecycle.hold ("transaction");

    on_draining (() => {
        try {
            lifecycle.hold ("another");
        } catch (Error error) {
            if (error is Gracewell.Error.TOO_LATE)
                say ("refused");
        }
        say ("released");
        work.finish (null);
    });
}

void dropped () {
    lifecycle.on_stop ("dropped", work => work.defer () != null);
}

void stuck () {
    lifecycle.on_stop ("stuck", work => say_name (work) && stdin.read_line () != null);
}

void answer (SocketConnection connection) {
    try {
        connection.output_stream.write_all ("answer".data, null);
        say ("answered");
        connection.close ();
    } catch (Error error) {
        lifecycle.fail (error);
    }
}

void service (string address) throws Error {
    var listener = new SocketService ();

    listener.incoming.connect (connection => {
        on_draining (() => answer (connection));
        return say ("busy");
    });
    lifecycle.add_socket_service (listener).listen ("test", address);
    kept = listener;
}

int application (string program) {
    var app = new Application ("org.example.App", 0);

    app.activate.connect (() => {
        say ("activate");
        app.hold ();
    });
    app.shutdown.connect (() => say ("shutdown"));
    return lifecycle.run_application (app, { program });
}

[DBus (name = "org.example.Echo")]
class Echo : Object {
    public async string echo (string text, uint delay_ms) throws Error {
        lifecycle.stopping.connect (() => soon (() => echo.callback ()));
        say ("busy");
        yield;
        say ("answered");
        return text;
    }
}

void bus () throws Error {
    var connection = Bus.get_sync (SESSION);

    connection.register_object ("/org/example/Echo", new Echo ());
    lifecycle.own_bus_name (connection, "org.example.Echo", NONE);
}

void properties (string address) throws Error {
    lifecycle.drain_timeout = 1234;
    lifecycle.status = "by property";
    say (@"$(lifecycle.get_timeout (DRAIN)) $(lifecycle.status)");

    var server = (Gracewell.Server) Object.new (typeof (Gracewell.Server), "lifecycle", lifecycle,
                                                "name", "chat");

    server.listen ("test", address);
    say (server.name);
    try {
        ((Gracewell.Server) Object.new (typeof (Gracewell.Server))).listen ("other", address + "2");
    } catch (Error error) {
        say (error.message);
    }
}

void children () throws Error {
    lifecycle.spawn_helper (null, { "true" });

    var child = lifecycle.spawn_full (null, { "sleep", "600" }, STOP_LATE, ProcessSignal.USR1);

    lifecycle.stopped.connect (() => say (@"child ended by $(child.get_term_sig ())"));
}

void upgrade () throws Error {
    var was_kept = lifecycle.dup_kept_fd ("socket") >= 0;
    var socket = new Socket (UNIX, DATAGRAM, DEFAULT);

    if (!was_kept)
        lifecycle.keep_fd ("socket", socket.fd);

    lifecycle.enable_upgrades ();
    lifecycle.set_signal (ProcessSignal.USR2, UPGRADE);
    lifecycle.on (RELOAD, "upgrade", work => {
        lifecycle.upgrade ();
        return true;
    });
    lifecycle.predecessor_gone.connect (() => say ("scene: predecessor gone"));
    lifecycle.stopping.connect (cause => say ("scene: upgraded %d, successor %d".printf (
        (int) (cause.reason == UPGRADED), (int) lifecycle.has_successor ())));
    say (@"scene: predecessor $((int) lifecycle.has_predecessor ()), kept $((int) was_kept)");
}

#if SOUP
void soup (string address) throws Error {
    var http = (Soup.Server) Object.new (typeof (Soup.Server));
    var server = GracewellSoup.attach (lifecycle, http);

    http.add_handler ("/work", (_, message) => {
        message.set_status (200, null);
        message.set_response ("text/plain", COPY, "answer".data);
        message.pause ();
        server.draining.connect (() => soon (() => {
            say ("answered");
            message.unpause ();
        }));
        say ("busy");
    });
    GracewellSoup.add_health (server, "/health");
    server.listen ("test", address);
    kept = http;
}
#endif

int main (string[] args) {
    lifecycle = new Gracewell.Lifecycle ();
    lifecycle.on_stop ("cleanup", say_name);
    try {
        switch (args[1]) {
        case "stages": stages (); break;
        case "concurrent": concurrent (); break;
        case "threads": threads (); break;
        case "failures": failures (); break;
        case "failed_start": failed_start (); break;
        case "hold": hold (); break;
        case "dropped": dropped (); break;
        case "stuck": stuck (); break;
        case "application": return application (args[0]);
        case "properties": properties (args[2]); break;
        case "children": children (); break;
        case "upgrade": upgrade (); break;
        case "bus": bus (); break;
        case "service": service (args[2]); break;
#if SOUP
        case "soup": soup (args[2]); break;
#endif
        default: throw new OptionError.BAD_VALUE ("No such scene");
        }
    } catch (Error error) {
        lifecycle.fail (error);
    }
    return lifecycle.run ();
}
