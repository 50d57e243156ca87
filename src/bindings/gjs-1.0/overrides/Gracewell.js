// SPDX-License-Identifier: MIT

// GJS's override for Gracewell: async functions as hooks, and no calls where GJS cannot take them.
// GJS loads this file with the typelib, and calls _init() with the namespace as `this`.

/* exported _init */

/** @typedef {(work: Gracewell.Work) => boolean | void | Promise<unknown>} HookFunc */

const {Gio, GLib} = imports.gi;

const keptLifecycles = new Set();
let Gracewell;

/**
 * @param {unknown} thrown
 * @returns {GLib.Error}
 */
function errorFrom(thrown) {
    if (thrown instanceof GLib.Error)
        return thrown;

    return new GLib.Error(Gracewell.Error, Gracewell.Error.FAILED, String(thrown));
}

/**
 * @param {Gracewell.Work} work
 * @param {Promise<unknown>} promise
 */
async function finishWithPromise(work, promise) {
    try {
        if (await promise === false)
            work.finish(errorFrom('The hook returned false'));
        else
            work.done();
    } catch (thrown) {
        work.finish(errorFrom(thrown));
    }
}

/**
 * Returns what the library calls in place of a hook: it waits for a promise, and takes a function
 * that returns nothing to have succeeded.
 *
 * @param {HookFunc} func
 * @returns {(work: Gracewell.Work) => boolean}
 */
function wrapHook(func) {
    if (typeof func !== 'function')
        throw new TypeError(`A hook must be a function, not ${typeof func}`);

    return work => {
        const result = func(work);

        // A generator stands for work that has not been done.
        if (typeof result?.next === 'function')
            throw errorFrom('The hook returned a generator; it must return nothing, a boolean or a promise');
        if (result !== undefined && !result)
            throw errorFrom(`The hook returned ${result}`);
        if (typeof result?.then !== 'function')
            return true;

        work.defer();
        finishWithPromise(work, result);
        return true;
    };
}

/**
 * Has a method, whose last argument is a hook's function, wrap that function.
 *
 * @param {object} owner
 * @param {string} name
 */
function wrapLastArgument(owner, name) {
    const method = owner[name];

    owner[name] = function (...args) {
        return method.call(this, ...args.slice(0, -1), wrapHook(args.at(-1)));
    };
}

// JavaScript cannot be called on another thread. GJS means to block such a call, but version 1.82
// reads the calling thread's engine first, and crashes.
function refuseThreads() {
    const setFlags = Gracewell.Hook.prototype.set_flags;

    Gracewell.Hook.prototype.set_flags = function (flags) {
        if (flags & Gracewell.HookFlags.THREAD)
            throw new TypeError('GJS cannot run a hook on a thread; make it an async function');
        setFlags.call(this, flags);
    };
}

// A lifecycle that is dropped without having run calls its stop hooks. GJS drops objects in its
// garbage collector, where it refuses to call a function. So the process's lifecycle is put in a
// list that contains itself, and the exit records its hooks as not run.
function keepFromCollector(name) {
    const method = Gracewell.Lifecycle.prototype[name];

    Gracewell.Lifecycle.prototype[name] = function (...args) {
        if (!keptLifecycles.has(this) && !this.get_embedded()) {
            const list = new Gio.ListStore();

            list.append(list);
            list.append(this);
            keptLifecycles.add(this);
        }
        return method.apply(this, args);
    };
}

/**
 * Runs the lifecycle on the loop that GJS runs while a module awaits. Once the program has awaited
 * a timer or I/O, a blocking loop such as that of run() would dispatch nothing.
 *
 * @this {Gracewell.Lifecycle}
 * @returns {Promise<number>} the exit status, once the lifecycle has stopped
 */
function runAsync() {
    return new Promise(resolve => {
        this.connect('stopped', () => resolve(this.get_exit_status()));
        this.start();
    });
}

function _init() {
    Gracewell = this;

    wrapLastArgument(Gracewell.Lifecycle.prototype, 'on');
    wrapLastArgument(Gracewell.Lifecycle.prototype, 'on_stop');
    wrapLastArgument(Gracewell.Hook, 'new');
    wrapLastArgument(Gracewell.Hook.prototype, 'set_undo');
    Gracewell.Lifecycle.prototype.run_async = runAsync;
    refuseThreads();
    ['on', 'on_stop', 'add_hook'].forEach(keepFromCollector);
}
