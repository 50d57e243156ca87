"""Clients for the server tests and benchmarks. None of them ever retries."""

import collections
import http.client
import random
import socket
import ssl
import subprocess
import threading

from harness import BUILD, PATIENCE

SERVER_PUPPET = BUILD / "tests/support/server-puppet"
SESSION_PUPPET = BUILD / "tests/support/session-puppet"
CACHE = BUILD / "examples/cache"
HTTP_SERVER = BUILD / "examples/http-server"
LINE_SERVER = BUILD / "examples/line-server"
BIG_SIZE = 16 * 1024 * 1024

Response = collections.namedtuple("Response", "status headers body")


def make_certificate(folder):
    """Returns a new PEM file with a key and a certificate."""
    path = f"{folder}/localhost.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=localhost",
                    "-config", "/dev/null", "-keyout", path, "-out", path],
                   check=True, capture_output=True)
    return path


def forgive_libsoup(options):
    """Returns server-puppet's environment: libsoup 3.2 leaks a little for a listener of its own."""
    words = " ".join(map(str, options))
    return {"LSAN_OPTIONS": "detect_leaks=0"} if "--own" in words and "--kind" not in words else {}


def tls_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def dial(address):
    """Connects to a port on loopback, a path or an @name."""
    local = isinstance(address, str)
    sock = socket.socket(socket.AF_UNIX if local else socket.AF_INET)
    try:
        sock.connect(address.replace("@", "\0", 1) if local else ("127.0.0.1", address))
    except OSError:
        sock.close()
        raise
    sock.settimeout(PATIENCE)
    return sock


def request(path, *headers, method="GET"):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: test", *headers, "", ""]).encode()


class Client:
    """One connection, which is closed when `test` ends. It can stop anywhere in a request."""

    def __init__(self, test, address, tls=None):
        self.socket = dial(address)
        if tls:
            self.socket = tls.wrap_socket(self.socket, suppress_ragged_eofs=False)
        self.file = self.socket.makefile("rb")
        test.addCleanup(self.close)

    def close(self):
        self.file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def head(self):
        line = self.file.readline()
        if not line:
            raise ConnectionError("closed with no response")
        return int(line.split()[1]), http.client.parse_headers(self.file)

    def chunk(self):
        size = int(self.file.readline(), 16)
        return self.file.read(size + 2)[:-2]

    def response(self, head=None):
        status, headers = head or self.head()
        if headers["Transfer-Encoding"] == "chunked":
            return Response(status, headers, b"".join(iter(self.chunk, b"")))
        return Response(status, headers, self.file.read(int(headers["Content-Length"])))

    def get(self, path, *headers):
        return self.send(request(path, *headers)).response()

    def ask(self, line):
        return self.send(f"{line}\n".encode()).file.readline().decode().strip()

    def upgrade(self, path):
        self.send(request(path, "Connection: Upgrade", "Upgrade: websocket",
                          "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: " + "A" * 22 + "=="))
        return self.head()[0]

    def send_frame(self, opcode, payload):
        self.send(bytes([0x80 | opcode, 0x80 | len(payload), 0, 0, 0, 0]) + payload)

    def frame(self):
        first, length = self.file.read(2)
        return first & 0xf, self.file.read(length)

    def rest(self):
        """Returns all that comes until the server closes in order."""
        return self.file.read()


class Load:
    """One-shot, busy and pausing keep-alive clients of /work, all at once, within a `with`."""

    def __init__(self, address, each=4, longest_pause=0.8):
        self.address = address
        self.served = collections.Counter()
        self.lost = []
        self._done = threading.Event()
        kinds = {"one-shot": None, "busy": 0, "pausing": longest_pause}
        self._threads = [threading.Thread(target=self._run, args=(kind, pause, seed))
                         for kind, pause in kinds.items() for seed in range(each)]
        self._threads.append(threading.Thread(target=self._curl))

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def _run(self, kind, pause, seed):
        chance = random.Random(seed)
        connection = http.client.HTTPConnection("test")
        while not self._done.wait(chance.uniform(0, pause or 0)):
            size = chance.choice((0, 100, 100000))
            try:
                connection.sock = connection.sock or dial(self.address)
                connection.request("GET", f"/work?ms={chance.choice((0, 0, 5))}&bytes={size}")
                response = connection.getresponse()
                if (response.status, len(response.read())) != (200, size):
                    raise http.client.HTTPException("wrong response")
                self.served[kind] += 1
            except (OSError, http.client.HTTPException) as error:
                self.lost.append(f"{kind}: {error!r}")
                connection.close()
            if pause is None:
                connection.close()
        connection.close()

    def _curl(self):
        where = (["--unix-socket", self.address, "http://test/work?bytes=3"]
                 if isinstance(self.address, str)
                 else [f"http://127.0.0.1:{self.address}/work?bytes=3"])
        while not self._done.wait(0.05):
            result = subprocess.run(["curl", "-sS", "--noproxy", "*", "-m", str(PATIENCE), *where],
                                    capture_output=True)
            if result.stdout == b"xxx":
                self.served["curl"] += 1
            else:
                self.lost.append(f"curl: {result.stderr!r}")
