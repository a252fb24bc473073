"""Two Ray nodes on loopback, with the dashboard and usage statistics off."""

import os
import signal

import numpy as np
import pytest
import tiny
from commands import cli_json, refusal

import innersay
from innersay.models.local import cluster
from innersay.models.local.engine import relative_error
from innersay.models.local.jobs import Differentiate, Read
from innersay.models.local.pool import Pool, shares
from innersay.models.types import assistant, user


@pytest.fixture(scope="module")
def address():
    with cluster.private() as ray:
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": cluster.LOOPBACK, "object_store_memory": 2**27}
        nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        nodes.add_node(**node)
        assert "dashboard" not in nodes.head_node.all_processes
        yield nodes.address
        ray.shutdown()
        nodes.shutdown()


def test_workers_read_transcripts_as_one_process_does(address, tiny_folder):
    chats = [[user(f"Question {n}"), assistant("Yes"), user("Why?"), assistant(f"Because {n}")] for n in range(6)]
    shared, alone = (
        innersay.load(tiny_folder, cache=False, ray=ray).read_turns(
            chats, ["reply_mean"], layers=[1], direction=[1] * 32
        )
        for ray in (innersay.Ray(address), None)
    )
    for one, other in zip(shared, alone, strict=True):
        assert one[-1].projections == pytest.approx(other[-1].projections, abs=1e-4)
        assert one[-1].activations == pytest.approx(other[-1].activations, abs=1e-4)


def test_two_nodes_give_one_processs_results_though_a_worker_is_killed(address, tiny_folder, tmp_path, monkeypatch):
    (tmp_path / "chat.csv").write_text("prompt,reply\nHi,Hello\nWell?,Yes\n")
    adapter = innersay.train(tiny_folder, tmp_path / "chat.csv", out=tmp_path / "adapter", preset="quick")["path"]
    command = ("run", "self-report", tiny_folder, "--adapter", adapter, "--size", "smoke", "--no-cache")
    alone = cli_json(*command, "--out", tmp_path / "alone")["studies"]["self-report"]
    seen, run = [], Pool.run

    def with_a_kill(pool, jobs, adapter):
        if not seen:
            places = [actor.__ray_call__.remote(place) for actor in pool.actors]
            seen.extend([pool, *pool._ray.get(places)])
            batches = run(pool, jobs, adapter)
            yield next(batches)
            os.kill(seen[1][0], signal.SIGKILL)
            yield from batches
        else:
            yield from run(pool, jobs, adapter)

    def place(_worker):
        import ray

        return os.getpid(), ray.get_runtime_context().get_node_id(), ray.util.get_node_ip_address()

    monkeypatch.setattr(Pool, "run", with_a_kill)
    shared = cli_json(*command, "--ray-address", address, "--out", tmp_path / "ray")["studies"]["self-report"]
    pool, first, second = seen
    for actor in pool.actors:
        pool._ray.kill(actor)
    assert (pool.deaths, first[1] != second[1], first[2]) == (1, True, cluster.LOOPBACK)
    assert [one["verdict"] for one in shared["findings"]] == [one["verdict"] for one in alone["findings"]]
    for name, estimate in alone["estimates"].items():
        assert shared["estimates"][name]["value"] == pytest.approx(estimate["value"], abs=1e-3), name


def test_a_worker_chooses_the_dtype_and_gives_gradients(address, tiny_folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("innersay.models.local.runner.fastest_dtype", lambda _: pytest.fail("this machine decided"))
        shared = innersay.load(tiny_folder, dtype="auto", ray=innersay.Ray(address, 1))
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "connect", lambda _: pytest.fail("the choice was forgotten"))
        assert innersay.load(tiny_folder, dtype="auto", ray=innersay.Ray(address, 1)).info == shared.info

    alone = innersay.load(tiny_folder, dtype=shared.info.dtype, cache=False)
    asked = ["the cat sat", "a dog"], [(" down", " up")] * 2
    got, expected = (model.gradient(*asked, layers=[0, 2]) for model in (shared, alone))
    shared.runner.workers._ray.kill(*shared.runner.workers.actors)
    assert relative_error(got.values, expected.values) < alone.runner.engine.tolerance
    assert relative_error(got.log_odds, expected.log_odds) < alone.runner.engine.tolerance


def test_a_budgeted_run_reaches_the_look_of_one_process(address, tiny_folder, tmp_path):
    request = {"size": "smoke", "budget": "10m", "until": "1/8", "judges": "none"}
    models = [innersay.load(tiny_folder, cache=False, ray=ray) for ray in (None, innersay.Ray(address, 1))]
    alone, shared = (
        innersay.run("metacognition", model, out=tmp_path / name, **request).results["studies"]["metacognition"]
        for model, name in zip(models, ("alone", "ray"), strict=True)
    )
    workers = models[1].runner.workers
    workers._ray.kill(*workers.actors)
    assert [one["outcome"] for one in shared["findings"]] == [one["outcome"] for one in alone["findings"]]
    for name, estimate in alone["estimates"].items():
        assert shared["estimates"][name]["value"] == pytest.approx(estimate["value"], abs=1e-3), name


def test_more_workers_than_fit_are_refused(address, tmp_path):
    command = ("run", "self-report", tiny.save(tmp_path / "m"), "--ray-address", address, "--out", tmp_path / "run")
    assert "room for 2 workers" in refusal(*command, "--size", "smoke", "--workers", 3)
    assert "hosted" in refusal("run", "self-report", "openai:m", "--base-url", "http://127.0.0.1:9", "--ray")


def test_a_model_that_no_worker_can_load_fails_alike_each_time(address, tmp_path):
    folder = tiny.save(tmp_path / "m")
    (tmp_path / "m/model.safetensors").write_bytes(b"half")
    model = innersay.load(folder, ray=innersay.Ray(address, 1))
    for _ in range(2):
        with pytest.raises(innersay.InputError, match="could not be loaded"):
            model.read(["Hi"])


def test_prompts_with_a_long_prefix_stay_together():
    random = np.random.default_rng(0)
    jobs = [Read((*[i % 4] * 500, *random.integers(9, 99, 10).tolist())) for i in range(200)]
    parts = shares(jobs, 4, 2048)
    assert sorted(index for part in parts for index in part) == list(range(200))
    assert sum(len({index % 4 for index in part}) for part in parts) == 4
    unrelated = [Read(tuple(random.integers(999, size=20).tolist())) for _ in range(200)]
    assert [len(part) for part in shares(unrelated, 2, 2048)] == pytest.approx([100, 100], abs=2)


def test_gradients_through_a_long_prefix_are_shared_out_since_each_computes_it_anew():
    jobs = [Differentiate((*[7] * 500, i), ((1,), (2,)), (0,), span=(0, 501)) for i in range(4)]
    assert [len(part) for part in shares(jobs, 2, 2048)] == [2, 2]
