"""The servers of the tests' world, on every address of the namespace that this runs in.

TCP 80 and 8080: HTTP. 443: HTTPS. 25: greets, then echoes. 26: sends, and closes.
UDP 7 and 443: echo.
Each HTTP request is a line of requests.log.
"""

import base64
import contextlib
import fcntl
import gzip
import http.server
import socket
import socketserver
import ssl
import termios
import threading
import time
import urllib.parse

KEY = "sk-world-0123456789abcdef"
released = threading.Semaphore(0)


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def answer(self, body, status=200, headers=()):
        self.send_response(status)
        for header in [*headers, ("Content-Length", str(len(body)))]:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def start_chunks(self, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def serve(self):
        address = self.connection.getsockname()[0].removeprefix("::ffff:")
        headers = " | ".join(f"{name}: {value}" for name, value in self.headers.items())
        with open("requests.log", "a") as log:
            log.write(f"{address} {self.command} {self.path} | {headers}\n")
        body = self.read_body()
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        match url.path.rpartition("/")[2]:
            case "guarded":
                basic = base64.b64encode(f"user:{KEY}".encode()).decode()
                has_key = KEY in headers or basic in headers
                self.answer(b"welcome" if has_key else b"no key", 200 if has_key else 401)
            case "echo":
                self.answer(body)
            case "quote":
                self.answer(headers.encode(), 400, [("X-Quote", headers)])
            case "packed":
                packed = gzip.compress(headers.encode())
                self.answer(packed, 200, [("Content-Encoding", query["as"])])
            case "redirect":
                self.answer(b"", 307, [("Location", query["to"])])
            case "events":
                self.start_chunks("text/event-stream")
                self.send_chunk(b"data: first\n\n")
                released.acquire()
                self.send_chunk(b"data: last\n\n")
                self.send_chunk(b"")
            case "release":
                released.release()
                self.answer(b"")
            case "cut":
                self.start_chunks("text/plain")
                self.send_chunk(b"half")
                self.close_connection = True
            case "drop":
                self.close_connection = True
            case "mebibytes":
                count = int(query["count"])
                self.send_response(200)
                self.send_header("Content-Length", str(count << 20))
                self.end_headers()
                block = bytes(1 << 20)
                for _ in range(count):
                    self.wfile.write(block)
            case _:
                self.answer(address.encode())

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


class SecureSite(Site):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")

    def setup(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.request = self.context.wrap_socket(self.request, server_side=True)
        super().setup()


class Greeter(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"hello\n")
        while data := self.request.recv(65536):
            self.request.sendall(data)
        self.request.sendall(b"bye\n")


class Sender(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(bytes(2_000_000))
        while fcntl.ioctl(self.request, termios.TIOCOUTQ, bytes(4)) != bytes(4):
            time.sleep(0.001)


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        pass  # Refused clients leave in the middle.


def echo_datagrams(port):
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as server:
        server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, True)
        server.bind(("::", port))
        while True:
            # With the same control data, the answer comes from the address that was asked.
            data, control, _, client = server.recvmsg(65536, 256)
            with contextlib.suppress(OSError):
                server.sendmsg([data], control, 0, client)


for port in (7, 443):
    threading.Thread(target=echo_datagrams, args=(port,)).start()
for port, handler in ((25, Greeter), (26, Sender), (443, SecureSite), (8080, Site), (80, Site)):
    threading.Thread(target=Server(("::", port), handler).serve_forever).start()
