"""A daemon that knows nothing of Gracewell, and behaves as its arguments say.

    stand_in.py LOG [KEY=VALUE...]

It appends a line to LOG for all that happens to it. Only its first run misbehaves.

    start=SECONDS   how long it takes to be ready; "never"; or "exit"
    save=SECONDS    how long its cleanup takes, or "never"
    extend=1        it asks the manager for that time
    status=N        how it exits after a cleanup; "signal" to die of the stop signal
    worker=KIND     a child that is "slow" to save, "stubborn", or "detached" and stubborn
    deaf=1          it does not reload on SIGHUP
    daemon=1        it forks and leaves its session
    on-usr1=WHAT    "crash", "exit", "kill", "stopping", "freeze", "trigger", "upgrade",
                    "pid-file", "store" or "child-stopping"
"""

import array
import os
import signal
import socket
import sys
import time

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR2}
SIGNALS = STOP_SIGNALS | {signal.SIGHUP, signal.SIGUSR1}

LOG = sys.argv[1]
IS_FIRST_RUN = not os.path.exists(LOG)
WISHES = dict(word.split("=") for word in sys.argv[2:]) if IS_FIRST_RUN else {}


def log(line):
    with open(LOG, "a") as stream:
        stream.write(line + "\n")


def notify(text, *fds):
    if address := os.environ.get("NOTIFY_SOCKET"):
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))] if fds else []
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendmsg([text.encode()], rights, 0, address.replace("@", "\0", 1))


def pass_barrier():
    reader, writer = os.pipe()
    notify("BARRIER=1", writer)
    os.close(writer)
    os.read(reader, 1)


def take_signal(seconds, who=""):
    """Returns the next signal, or None after `seconds`."""
    info = signal.sigtimedwait(SIGNALS, seconds)
    if info is None or info.si_signo not in SIGNALS:
        return None
    log(f"{who}got {signal.Signals(info.si_signo).name}")
    return info.si_signo


def die_of(number):
    signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)


def stop(number):
    seconds = float(WISHES.get("save", "0.2").replace("never", "1000"))
    if "extend" in WISHES:
        notify(f"EXTEND_TIMEOUT_USEC={int(seconds + 30) * 10**6}")
    end = time.monotonic() + seconds
    while (remaining := end - time.monotonic()) > 0:
        take_signal(remaining)
    log("saved")
    if WISHES.get("status") == "signal":
        die_of(number)
    os._exit(int(WISHES.get("status", 0)))


def start_worker(kind):
    reader, writer = os.pipe()
    if pid := os.fork():
        os.close(writer)
        os.read(reader, 1)
        log(f"# worker {pid}")
        return
    if kind == "detached":
        os.setsid()
    os.close(writer)
    signal.sigwait(STOP_SIGNALS)
    time.sleep(0.6 if kind == "slow" else 1000)
    log("worker saved")
    os._exit(0)


def replace_self(announce):
    """A grandchild carries on. The manager waits only for a main process that it has adopted."""
    original = os.getpid()
    reader, writer = os.pipe()
    if os.fork():
        os.wait()
        announce(int(os.read(reader, 20)))
        pass_barrier()
        os._exit(0)
    if successor := os.fork():
        os.write(writer, str(successor).encode())
        os._exit(0)
    while os.path.exists(f"/proc/{original}"):
        time.sleep(0.01)


def write_pid_file(pid):
    with open(f"{LOG}.pid", "w") as stream:
        stream.write(f"{pid}\n")


def misbehave(what):
    if what == "crash":
        die_of(signal.SIGSEGV)
    elif what == "kill":
        die_of(signal.SIGTERM)
    elif what == "exit":
        os._exit(int(WISHES.get("status", 0)))
    elif what == "stopping":
        notify("STOPPING=1")
        stop(signal.SIGTERM)
    elif what == "freeze":
        time.sleep(1000)
    elif what == "trigger":
        notify("WATCHDOG=trigger")
        time.sleep(1000)
    elif what == "upgrade":
        replace_self(lambda pid: notify(f"MAINPID={pid}"))
    elif what == "pid-file":
        replace_self(write_pid_file)
    elif what == "store":
        kept, dropped = os.memfd_create("kept"), os.memfd_create("dropped")
        os.write(kept, b"warm")
        notify("FDSTORE=1\nFDNAME=cache", kept)
        notify("FDSTORE=1\nFDNAME=dropped", dropped)
        notify("FDSTOREREMOVE=1\nFDNAME=dropped")
        pass_barrier()
    elif what == "child-stopping":
        if os.fork() == 0:
            notify("STOPPING=1")
            pass_barrier()
            os._exit(0)
        os.wait()
    log("done")


def reload():
    notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
    time.sleep(0.2)
    log("reloaded")
    notify("READY=1")


def log_descriptors():
    if os.environ.get("LISTEN_PID") == str(os.getpid()):
        for fd, name in enumerate(os.environ["LISTEN_FDNAMES"].split(":"), 3):
            content = os.pread(fd, 9, 0).decode() if name == "cache" else "open"
            log(f"{name} is {content}")


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    log("started")
    log_descriptors()
    pings = os.environ.get("WATCHDOG_PID") == str(os.getpid())
    if "worker" in WISHES:
        start_worker(WISHES["worker"])
    if "daemon" in WISHES:
        if os.fork():
            os._exit(0)
        os.setsid()
    if WISHES.get("start") == "exit":
        os._exit(0)
    if number := take_signal(float(WISHES.get("start", "0").replace("never", "1000"))):
        stop(number)

    notify("READY=1\nSTATUS=serving")
    log("up")
    while True:
        if pings:
            notify("WATCHDOG=1")
        number = take_signal(0.1 if pings else 1000)
        if number in STOP_SIGNALS:
            stop(number)
        elif number == signal.SIGHUP and "deaf" not in WISHES:
            reload()
        elif number == signal.SIGUSR1:
            misbehave(WISHES.get("on-usr1"))


main()
