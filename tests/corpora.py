import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from ardiff.cli.data import app
from ardiff.reading.notices import warn_once


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    """Writes files, and returns what `data show` makes of them. Its warnings are left in `show.said`."""
    folder = tmp_path_factory.mktemp("files")

    def run(files, *options):
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        warn_once.cache_clear()
        paths = [str(folder / name) for name in files]
        result = CliRunner().invoke(app, [*paths, *options], catch_exceptions=False)
        run.said = result.stderr
        return [tuple(json.loads(line).values()) for line in result.stdout.splitlines()]

    return run


@pytest.fixture
def local_data(tmp_path, monkeypatch):
    """An empty ARDIFF_DATA_DIR and an empty download cache."""
    folder = tmp_path / "local"
    folder.mkdir()
    monkeypatch.setenv("ARDIFF_DATA_DIR", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def server(local_data, monkeypatch):
    """Serves `files` on the loopback interface in place of every data set's address."""
    from huggingface_hub import constants

    state = SimpleNamespace(files={}, cuts=0, ranges=True, requests=[], headers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = state.files.get(self.path)
            if body is None:
                return self.send_error(404)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if state.ranges else 0
            if start >= len(body):
                return self.send_error(416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body) - start))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", self.path.partition("/resolve/")[2][:40])
            self.end_headers()
            return body[start:]

        def do_GET(self):
            state.requests.append(self.path)
            state.headers.append(self.headers)
            body = self.do_HEAD() or b""
            self.wfile.write(body[: len(body) // 2] if state.cuts > 0 else body)
            state.cuts -= 1

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        url = f"http://127.0.0.1:{http.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("ardiff.corpus.multi30k.URL", url)
        monkeypatch.setattr("ardiff.corpus.iwslt14.URL", f"{url}/de-en.tgz")
        monkeypatch.setattr("ardiff.corpus.commongen.URL", f"{url}/commongen_data.zip")
        # What HF_ENDPOINT sets, were the hub not imported already.
        monkeypatch.setattr(constants, "ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(local_data.parent / "hub"))
        monkeypatch.setenv("HF_TOKEN", "made-up")
        monkeypatch.setattr("time.sleep", lambda _: None)  # between retries
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.stop = lambda: (http.shutdown(), http.server_close())
        yield state
        http.shutdown()


@pytest.fixture
def prepared(tmp_path):
    """Runs prepare, and returns the summary and the (source, references) of each split."""
    from ardiff.core.files import read_json
    from ardiff.corpus.settings import CorpusSettings
    from ardiff.reading.examples import SPLITS, read_split
    from stages.prepare import write_splits

    def run(**given):
        folder = tmp_path / "prepared"
        write_splits(CorpusSettings.parse(given, "params.yaml"), folder)
        splits = {split: [(e.source, e.references) for e in read_split(folder, split)] for split in SPLITS}
        return SimpleNamespace(folder=folder, summary=read_json(folder / "summary.json"), **splits)

    return run
