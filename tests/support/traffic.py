"""Steady load on examples/http-server, from clients that never retry.

Each kind runs within a `with`. Afterwards `served` counts its good responses, and `lost` describes
each request that had none.
"""

import collections
import contextlib
import http.client
import json
import random
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

from clients import dial, request, tls_context
from harness import PATIENCE
from manager import until


def url(address, path, tls=False):
    host = "localhost" if isinstance(address, str) else f"127.0.0.1:{address}"
    return f"{'https' if tls else 'http'}://{host}{path}"


def is_served(sock):
    try:
        sock.sendall(request("/work"))
        return sock.recv(4096).startswith(b"HTTP/1.1 200")
    except ConnectionError:
        return False


class Threads:
    def __init__(self, address, tls, jobs):
        self.address = address
        self.tls = tls
        self.served = collections.Counter()
        self.lost = []
        self._done = threading.Event()
        self._threads = [threading.Thread(target=job, args=args) for job, *args in jobs]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def _get(self, kind, connection, path, body):
        try:
            if not connection.sock:
                sock = dial(self.address)
                connection.sock = tls_context().wrap_socket(sock) if self.tls else sock
            connection.request("GET", path)
            response = connection.getresponse()
            if (response.status, response.read()) != (200, body):
                raise http.client.HTTPException(f"wrong response, with status {response.status}")
            self.served[kind] += 1
        except (OSError, http.client.HTTPException) as error:
            self.lost.append(f"{kind}: {error!r}")
            connection.close()


class Load(Threads):
    """One-shot, busy and pausing keep-alive clients of /work in Python, and curl."""

    def __init__(self, address, each=4, longest_pause=0.8, tls=False):
        kinds = {"one-shot": None, "busy": 0, "pausing": longest_pause}
        super().__init__(address, tls, [(self._curl,), *(
            (self._run, kind, pause, seed) for kind, pause in kinds.items()
            for seed in range(each))])

    def _run(self, kind, pause, seed):
        chance = random.Random(seed)
        with contextlib.closing(http.client.HTTPConnection("test")) as connection:
            while not self._done.wait(chance.uniform(0, pause or 0)):
                size = chance.choice((0, 100, 100000))
                self._get(kind, connection, f"/work?ms={chance.choice((0, 0, 5))}&bytes={size}",
                          b"x" * size)
                if pause is None:
                    connection.close()

    def _curl(self):
        where = ["--unix-socket", self.address] if isinstance(self.address, str) else []
        while not self._done.wait(0.05):
            result = subprocess.run(["curl", "-sSk", "--noproxy", "*", "-m", str(PATIENCE), *where,
                                     url(self.address, "/work?bytes=3", self.tls)],
                                    capture_output=True)
            if result.stdout == b"xxx":
                self.served["curl"] += 1
            else:
                self.lost.append(f"curl: {result.stderr!r}")


class Repeat(Threads):
    """Keep-alive clients that ask for one path again and again, `stagger` seconds apart."""

    def __init__(self, address, path, body=b"", count=1, stagger=0, tls=False):
        super().__init__(address, tls,
                         [(self._run, path, body, number * stagger) for number in range(count)])

    def _run(self, path, body, pause):
        with contextlib.closing(http.client.HTTPConnection("test")) as connection:
            while not self._done.wait(pause):
                self._get(path, connection, path, body)
                pause = 0.002


WRK_SCRIPT = """
function delay() return %d end
function done(summary, latency)
  local errors = summary.errors
  print(string.format("[%%d, %%d, %%d, %%d, %%d, %%d, %%d, %%d]", summary.requests, latency.max,
    latency:percentile(99.9), errors.connect, errors.read, errors.write, errors.status,
    errors.timeout))
end
"""


class Wrk:
    """Keep-alive clients of a port. `longest` and `p999` are their waits in seconds."""

    def __init__(self, port, connections=4, pause_ms=2, tls=False):
        self._script = tempfile.NamedTemporaryFile("w", suffix=".lua")
        self._script.write(WRK_SCRIPT % pause_ms)
        self._script.flush()
        self._argv = ["wrk", "-t1", f"-c{connections}", "-d30m", f"--timeout={PATIENCE}s",
                      "-s", self._script.name, url(port, "/work", tls)]

    def __enter__(self):
        self._process = subprocess.Popen(["stdbuf", "-oL", *self._argv], stdout=subprocess.PIPE,
                                         text=True)
        self._process.stdout.readline()  # By now it handles SIGINT.
        return self

    def __exit__(self, *exception):
        self._process.send_signal(signal.SIGINT)
        report = self._process.communicate(timeout=PATIENCE)[0].splitlines()[-1]
        self._script.close()
        count, longest, p999, *errors = json.loads(report)
        self.longest, self.p999 = longest / 1e6, p999 / 1e6
        self.served = collections.Counter(wrk=count)
        self.lost = [f"wrk: {kind} error" for kind, number in
                     zip(("connect", "read", "write", "status", "timeout"), errors)
                     for _ in range(number)]


NGINX_CONFIG = """
daemon off;
master_process off;
pid {folder}/pid;
events {{ worker_connections 1000; }}
http {{
  access_log off;
  client_body_temp_path {folder};
  proxy_temp_path {folder};
  fastcgi_temp_path {folder};
  uwsgi_temp_path {folder};
  scgi_temp_path {folder};
  upstream service {{ server {upstream} max_fails=0; keepalive 4; keepalive_timeout 200ms; }}
  server {{
    listen 127.0.0.1:{port};
    keepalive_requests 1000000000;
    location / {{
      proxy_pass {scheme}://service;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_next_upstream off;
    }}
  }}
}}
"""


@contextlib.contextmanager
def nginx(port, address, tls=False):
    """Runs nginx on `port`, as a proxy for `address`."""
    upstream = f"unix:{address}" if isinstance(address, str) else f"127.0.0.1:{address}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(NGINX_CONFIG.format(
            folder=folder, port=port, upstream=upstream, scheme="https" if tls else "http"))
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", f"{folder}/nginx.conf"]) as process:
            try:
                until(Path(folder, "pid").exists, "nginx to listen")
                yield port
            finally:
                process.terminate()


class Everyone(contextlib.ExitStack):
    """Python, curl, a health check, wrk where there is a port, and wrk through nginx."""

    def __init__(self, address, proxy_port, tls=False):
        super().__init__()
        self._proxy = nginx(proxy_port, address, tls)
        self.kinds = [Load(address, each=2, longest_pause=0.2, tls=tls), Wrk(proxy_port),
                      Repeat(address, "/health", b"running\n", tls=tls)]
        if isinstance(address, int):
            self.kinds.append(Wrk(address, tls=tls))

    def __enter__(self):
        for part in (self._proxy, *self.kinds):
            self.enter_context(part)
        return self

    @property
    def served(self):
        return sum((kind.served for kind in self.kinds), collections.Counter())

    @property
    def lost(self):
        return [request for kind in self.kinds for request in kind.lost]
