import json
import os
from pathlib import Path

import pytest

# Each of pytest-xdist's workers gets one thread. With more threads than cores, their spinning slows all tenfold.
IN_WORKER = "PYTEST_XDIST_WORKER" in os.environ
if IN_WORKER:
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INNERSAY_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    import tiny

    return tiny.save(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def write(tmp_path):
    """Saves records as JSON Lines."""

    def write(*records):
        (path := tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, records)))
        return path

    return write


@pytest.fixture
def passes(monkeypatch):
    """The shape of every batch that goes through a model."""
    from innersay.models.local.network import Network

    shapes, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda self, ids, *rest: shapes.append(ids.shape) or run(self, ids, *rest))
    return shapes


@pytest.fixture(scope="session")
def public_data():
    if not (folder := os.environ.get("INNERSAY_TEST_DATA")):
        pytest.skip("INNERSAY_TEST_DATA does not name the folder of public data")
    return Path(folder)


@pytest.fixture
def server(monkeypatch):
    from server import KEY, Server

    running = Server()
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_BASE_URL", running.url)
    monkeypatch.setattr("innersay.models.api.sending.FIRST_DELAY", 0.001)
    yield running
    running.http.shutdown()
    running.http.server_close()
