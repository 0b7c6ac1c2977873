"""Missing Git LFS files are fetched only from an address that the user has committed."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from callboard.workspace.git import Blocked

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"


@pytest.mark.parametrize("users_own", [True, False])
def test_only_the_users_lfs_address_is_asked(repo, users_own):
    asked = []

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"[lfs]\nurl = http://127.0.0.1:{server.server_port}/lfs\n"
        base = repo.head()
        commit = repo.commit({".lfsconfig": address, ".gitattributes": "*.bin filter=lfs\n", "big.bin": POINTER})
        if not users_own:
            repo.git("reset", "-q", "--hard", base)
        with pytest.raises(Blocked):
            repo.start(commit)
        server.shutdown()
    assert bool(asked) == users_own
