"""Clients for the server tests and benchmarks. None of them ever retries."""

import collections
import http.client
import socket
import ssl
import subprocess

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
