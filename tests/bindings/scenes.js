// scenes.js SCENE [ARGUMENT]: what test_bindings.py plays in GJS. It prints what happens.

import Gio from 'gi://Gio';
import GLib from 'gi://GLib';
import Gracewell from 'gi://Gracewell?version=1';
import System from 'system';

const [SIGUSR1, SIGUSR2] = [10, 12];
const {Stage, HookFlags} = Gracewell;
const [scene, argument] = System.programArgs;
const Soup = scene === 'soup' ? (await import('gi://Soup?version=3.0')).default : null;
const GracewellSoup = Soup && (await import('gi://GracewellSoup?version=1')).default;
const lifecycle = new Gracewell.Lifecycle();

function say(text) {
    print(text);
    return true;
}

const sayName = work => say(work.get_name());
const soon = action => setTimeout(action, 20);

function onCancelled(cancellable, action) {
    const source = cancellable.source_new();

    source.set_callback(() => soon(action) && GLib.SOURCE_REMOVE);
    source.attach(null);
}

const onDraining = action => onCancelled(lifecycle.get_cancellable(Gracewell.Phase.RUNNING), action);

function raise(error) {
    throw error;
}

const scenes = {
    stages() {
        lifecycle.on(Stage.START, 'start', sayName).set_undo(() => say('undo'));
        lifecycle.on(Stage.JOB, 'job', work => {
            work.defer();
            onCancelled(work.get_cancellable(), () => say('job ended') && work.finish(null));
            return say('job');
        });
        lifecycle.on(Stage.RELOAD, 'reload', sayName);
        lifecycle.on(Stage.PRE_STOP, 'pre-stop', sayName);
        lifecycle.on(Stage.DRAIN, 'drain', sayName);
        const urgent = new Gracewell.Hook(Stage.STOP, 'urgent', sayName);
        urgent.set_priority(1);
        urgent.set_timeout(GLib.MAXINT64_BIGINT);
        lifecycle.add_hook(urgent);
        lifecycle.remove_hook(lifecycle.on_stop('removed', sayName));
        lifecycle.connect('stopping',
            (_, cause) => say(`signal ${cause.signal_number} from ${cause.sender_pid}`));
    },

    concurrent() {
        const waiting = [];

        for (const name of 'ab') {
            const hook = lifecycle.on_stop(name, work => {
                if (waiting.push(work.defer()) === 2)
                    soon(() => say('met') && waiting.forEach(each => each.finish(null)));
                return true;
            });

            hook.set_flags(HookFlags.CONCURRENT);
            hook.set_priority(1);
        }
    },

    threads() {
        lifecycle.on_stop('thread', sayName).set_flags(HookFlags.THREAD);
    },

    failures() {
        const error = new GLib.Error(Gio.IOErrorEnum, Gio.IOErrorEnum.NO_SPACE, 'disk full');

        lifecycle.on_stop('optional', () => raise(error)).set_flags(HookFlags.OPTIONAL);
        lifecycle.on_stop('stall', work => {
            work.defer();
            onCancelled(work.get_cancellable(), () => work.finish(null));
            return true;
        }).set_timeout(1000);
        lifecycle.on_stop('deferred', work => {
            work.defer();
            soon(() => work.finish(error));
            return true;
        });
        lifecycle.on_stop('false', () => false);
        lifecycle.on_stop('throw', () => raise(error));
        lifecycle.connect('hook-failed', (_, name, problem) => {
            if (problem.matches(Gio.IOErrorEnum, Gio.IOErrorEnum.NO_SPACE))
                say(`${name}: no space`);
            else if (problem.matches(Gracewell.Error, Gracewell.Error.TIMED_OUT))
                say(`${name}: timed out`);
            else
                say(`${name}: failed`);
        });
        lifecycle.connect('stopped', () => {
            const errors = lifecycle.list_errors();

            say(`${errors.length} errors, first ${errors[0].message}`);
        });
    },

    failed_start() {
        lifecycle.on(Stage.START, 'one', sayName).set_undo(() => say('undo one'));
        lifecycle.on(Stage.START, 'two', () => raise(new Error('no database')))
            .set_undo(() => say('undo two'));
    },

    hold() {
        const work = lifecycle.hold('transaction');

        onDraining(() => {
            try {
                lifecycle.hold('another');
            } catch (error) {
                if (error.matches(Gracewell.Error, Gracewell.Error.TOO_LATE))
                    say('refused');
            }
            say('released');
            work.finish(null);
        });
    },

    dropped() {
        lifecycle.on_stop('dropped', work => {
            work.defer();
            setInterval(() => System.gc(), 20);
            return true;
        });
    },

    stuck() {
        lifecycle.on_stop('stuck', work => sayName(work) && GLib.usleep(600e6));
    },

    service() {
        const service = new Gio.SocketService();

        service.connect('incoming', (_, connection) => {
            onDraining(() => {
                connection.get_output_stream().write_all('answer', null);
                say('answered');
                connection.close(null);
            });
            return say('busy');
        });
        lifecycle.add_socket_service(service).listen('test', argument);
        return service;
    },

    soup() {
        const http = new Soup.Server();
        const server = GracewellSoup.attach(lifecycle, http);

        http.add_handler('/work', (_, message) => {
            message.set_status(200, null);
            message.set_response('text/plain', Soup.MemoryUse.COPY, 'answer');
            message.pause();
            server.connect('draining', () => soon(() => say('answered') && message.unpause()));
            say('busy');
        });
        GracewellSoup.add_health(server, '/health');
        server.listen('test', argument);
        return http;
    },

    application() {
        const app = new Gio.Application({application_id: 'org.example.App'});

        app.connect('activate', () => say('activate') && app.hold());
        app.connect('shutdown', () => say('shutdown'));
        System.exit(lifecycle.run_application(app, [System.programInvocationName]));
    },

    bus() {
        const object = Gio.DBusExportedObject.wrapJSObject(argument, {
            EchoAsync([text], invocation) {
                lifecycle.connect('stopping', () => soon(() => say('answered') &&
                    invocation.return_value(new GLib.Variant('(s)', [text]))));
                say('busy');
            },
        });

        object.export(Gio.DBus.session, '/org/example/Echo');
        lifecycle.own_bus_name(Gio.DBus.session, 'org.example.Echo', Gio.BusNameOwnerFlags.NONE);
        return object;
    },

    properties() {
        lifecycle.drain_timeout = 1234;
        lifecycle.status = 'by property';
        say(`${lifecycle.get_timeout(Gracewell.Timeout.DRAIN)} ${lifecycle.status}`);

        const server = new Gracewell.Server({lifecycle, name: 'chat'});

        server.listen('test', argument);
        say(server.name);
        try {
            new Gracewell.Server().listen('other', `${argument}2`);
        } catch (error) {
            say(error.message);
        }
    },

    children() {
        lifecycle.spawn_helper(null, ['true']);

        const child = lifecycle.spawn_full(null, ['sleep', '600'], Gracewell.ChildFlags.STOP_LATE,
            SIGUSR1);

        lifecycle.connect('stopped', () => say(`child ended by ${child.get_term_sig()}`));
    },

    upgrade() {
        const wasKept = lifecycle.dup_kept_fd('socket') >= 0;
        const socket = Gio.Socket.new(Gio.SocketFamily.UNIX, Gio.SocketType.DATAGRAM, 0);

        if (!wasKept)
            lifecycle.keep_fd('socket', socket.get_fd());

        lifecycle.enable_upgrades();
        lifecycle.set_signal(SIGUSR2, Gracewell.SignalAction.UPGRADE);
        lifecycle.on(Stage.RELOAD, 'upgrade', () => lifecycle.upgrade());
        lifecycle.connect('predecessor-gone', () => say('scene: predecessor gone'));
        lifecycle.connect('stopping', (_, cause) => say(
            `scene: upgraded ${Number(cause.reason === Gracewell.Reason.UPGRADED)}, ` +
            `successor ${Number(lifecycle.has_successor())}`));
        say(`scene: predecessor ${Number(lifecycle.has_predecessor())}, kept ${Number(wasKept)}`);
    },

    exceptions() {
        lifecycle.on_stop('later', work => {
            work.defer();
            soon(() => work.finish(raise(new Error('later'))));
            return true;
        }).set_timeout(100000);
        lifecycle.on_stop('false', () => false);
        lifecycle.on_stop('async false', async () => false);
        lifecycle.add_hook(new Gracewell.Hook(Stage.STOP, 'async', async () => {
            await Promise.resolve();
            raise(new RangeError('schema'));
        }));
        lifecycle.on_stop('exception', () => raise(new RangeError('schema')));
        lifecycle.on(Stage.START, 'undo', () => {}).set_undo(() => raise(new RangeError('schema')));
        lifecycle.connect('hook-failed', (_, name, error) => say(`${name}: ${error.message}`));
    },

    successes() {
        lifecycle.on_stop('async', async () => {
            await new Promise(soon);
            say('waited');
        });
        lifecycle.on_stop('nothing', () => {});
    },

    generators() {
        lifecycle.on_stop('async', async function* () {});
        lifecycle.on_stop('plain', function* () {});
        lifecycle.connect('hook-failed', (_, name, error) => say(`${name}: ${error.message}`));
    },

    async after_await() {
        await new Promise(soon);
        scenes.successes();
        return lifecycle.run_async();
    },

    not_a_function() {
        lifecycle.on_stop('save', 'save');
    },

    early_exception() {
        throw new Error('bad configuration');
    },

    blocked_loop() {
        lifecycle.on(Stage.JOB, 'job', work => {
            const cancellable = work.get_cancellable();

            work.defer();
            onCancelled(cancellable, () => say('cancelled') && work.finish(null));
            say('blocking');
            while (!cancellable.is_cancelled())
                GLib.usleep(1000);
            return true;
        });
    },
};

lifecycle.on_stop('cleanup', sayName);
globalThis.kept = scenes[scene]();
System.gc();
System.exit(scene === 'after_await' ? await globalThis.kept : lifecycle.run());
