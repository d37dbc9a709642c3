import http.server
import socket
import threading
import types

import pytest

from oarlock.paddle.utils import download
from oarlock.paddle.vision.datasets import published


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, tmp_path):
    """No test here can reach another machine or the user's cache, even if it goes wrong."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *details, **options):
        assert host == "127.0.0.1", f"a test asked for {host}"
        return resolve(host, *details, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path / "weights"))
    monkeypatch.setattr(published, "DATA_HOME", str(tmp_path / "dataset"))


@pytest.fixture
def server():
    """Serves `files` below `url`, and notes each request in `asked`.

    A file is bytes, or a list with one (status, promised length, bytes) for each request.
    """
    files, asked = {}, []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path[1:])
            file = files.get(asked[-1], [(404, 0, b"")])
            status, length, body = file.pop(0) if isinstance(file, list) else (200, len(file), file)
            self.send_response(status)
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *details):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.005,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.server_port}/"
        yield types.SimpleNamespace(url=url, files=files, asked=asked)
        listener.shutdown()
