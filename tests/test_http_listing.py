"""A pattern over HTTP is expanded by fsspec, which needs the dependency aiohttp for that."""

import functools
import http.server
import threading

from hepeff.ntuple.specs import expand


def test_a_pattern_over_http(tmp_path):
    for name in ("a.root", "b.root", "notes.txt"):
        (tmp_path / name).touch()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            files, _ = expand(f"{address}/*.root")
        finally:
            server.shutdown()
            thread.join()
    assert [path for path, _ in files] == [f"{address}/a.root", f"{address}/b.root"]
