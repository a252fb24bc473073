"""A cache that is damaged or too large, and a disk that is full."""

import errno
import os
import resource
import sqlite3
from contextlib import closing

import pytest
from commands import cli, cli_json, refusal

from innersay.instruments.training.folder import AdapterFolder
from innersay.models.cache import Cache

VALUE = b"x" * 20_000


def filled(model, count):
    cache = Cache()
    for number in range(count):
        cache.put(model, [(f"{model} {number}", VALUE)])
    return cache


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"no database" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data.replace(b"model TEXT", b"mxdel TEXT"),
        lambda data: data.replace(b"local", b"\xffocal"),
    ],
    ids=["overwritten", "cut short", "pages", "schema", "names"],
)
def test_a_damaged_cache_is_named_and_can_be_cleared(damage):
    path = filled("local", 20).path
    path.write_bytes(damage(path.read_bytes()))
    assert "is damaged. Run `innersay cache clear`" in refusal("cache")
    assert cli("cache", "clear")[0] == 0
    assert cli_json("cache")["models"] == []


def test_clearing_one_model_never_removes_the_file():
    path = filled("local", 1).path
    path.write_bytes(b"no database" * 99)
    assert "is damaged" in refusal("cache", "clear", "local")
    assert path.exists()


def test_an_entry_of_another_type_reads_as_missing():
    cache = filled("local", 1)
    with closing(sqlite3.connect(cache.path)) as database, database:
        database.execute("UPDATE entries SET value = NULL")
    assert cache.get("local 0") is None


def test_the_oldest_entries_make_room_and_paid_ones_go_last(monkeypatch, capsys):
    monkeypatch.setenv("INNERSAY_CACHE_GB", "0.001")
    filled("openai:m", 10)
    cache = filled("local", 150)
    kept = [number for number in range(150) if cache.get(f"local {number}")]
    assert kept == list(range(150 - len(kept), 150))
    assert len(kept) > 25
    assert cache.usage()[1] == ("openai:m", 10, 10 * len(VALUE))
    assert cache.path.stat().st_size < 1e6 + 2 * len(VALUE)
    assert "oldest entries were removed. INNERSAY_CACHE_GB" in capsys.readouterr().err


@pytest.mark.parametrize("limit", ["10GB", "0", "nan"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, limit):
    monkeypatch.setenv("INNERSAY_CACHE_GB", limit)
    assert "positive number of gigabytes" in refusal("cache")


@pytest.fixture
def train(tiny_folder, tmp_path):
    (tmp_path / "chat.csv").write_text("prompt,reply\nHi,Hello\n")
    return "train", tiny_folder, tmp_path / "chat.csv", "--preset", "quick", "--out", tmp_path / "adapter"


@pytest.mark.parametrize("room", [100, 20_000], ids=["for no file", "not for the weights"])
def test_a_disk_that_fills_as_the_adapter_is_saved(train, monkeypatch, room):
    save = AdapterFolder.save_adapter

    def cramped(*arguments):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        try:
            save(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    with monkeypatch.context() as patch:
        patch.setattr(AdapterFolder, "save_adapter", cramped)
        assert "disk for temporary files is full" in refusal(*train)
    assert cli_json(*train)["steps"] == 1


def test_a_disk_that_fills_inside_a_library(train, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("torch.optim.AdamW", full)
    assert "A disk is full. Free some space" in refusal(*train)
