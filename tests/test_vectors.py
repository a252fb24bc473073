"""Vectors to and from other tools' files."""

from pathlib import Path

import gguf
import numpy as np
import pytest
import safetensors.torch
import tiny
import torch
from commands import cli_json, refusal

import innersay
from innersay.instruments.steering.vector_files import ControlVector, write_vector

STORED = Path(__file__).parent / "stored"
ROWS = torch.randn(4, 32, generator=torch.Generator().manual_seed(0))


def saved(path, tensors):
    if path.suffix == ".safetensors":
        safetensors.torch.save_file({name: one.clone() for name, one in tensors.items()}, path)
        return path
    writer = gguf.GGUFWriter(path, "controlvector")
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_an_export_holds_the_direction_at_its_layer_and_dose(tiny_folder, tmp_path):
    reviews = Path(__file__).parents[1] / "examples/reviews.csv"
    run = innersay.probe(tiny_folder, reviews, positive="glad", out=tmp_path / "run")
    probe = run.probes["mass_mean"]
    file = tmp_path / "v.safetensors"
    cli_json("export", run.path, "--out", file, "--dose", 0.5)
    ((name, vector),) = safetensors.torch.load_file(file).items()
    read = innersay.load(tiny_folder).read(run.tables["texts"]["text"].to_list(), layers=[probe.layer])
    length = 0.5 * np.linalg.norm(read.at(probe.layer), axis=1).mean()
    assert name == f"direction.{probe.layer}"
    assert vector.numpy() == pytest.approx(length * probe.direction / np.linalg.norm(probe.direction), rel=1e-4)
    assert "exists already" in refusal("export", run.path, "--out", file)
    assert "neither" in refusal("export", run.path, "--out", tmp_path / "v.npy")


def test_a_gguf_has_the_keys_that_llama_cpp_and_repeng_read_and_no_layer_0(tmp_path):
    write_vector(ControlVector({2: ROWS[2].numpy()}), tmp_path / "v.gguf", "llama", {})
    reader = gguf.GGUFReader(tmp_path / "v.gguf")
    keys = ("general.architecture", "controlvector.model_hint", "controlvector.layer_count")
    assert [reader.fields[key].contents() for key in keys] == ["controlvector", "llama", 1]
    assert [(one.name, one.data.tolist()) for one in reader.tensors] == [("direction.2", ROWS[2].tolist())]
    with pytest.raises(innersay.InputError, match="cannot steer layer 0"):
        write_vector(ControlVector({0: ROWS[0].numpy()}), tmp_path / "v.gguf", "llama", {})


@pytest.mark.parametrize(
    ("name", "tensors", "layers", "expected"),
    [
        ("v.gguf", {"direction.1": ROWS[1], "direction.3": ROWS[3]}, [], {1: 1, 3: 3}),
        ("v.safetensors", {"layers.1": ROWS[1], "2": ROWS[2][None]}, [2], {2: 2}),
        ("v.safetensors", {"vector": ROWS[0]}, [1, 2], {1: 0, 2: 0}),
        ("v.safetensors", {"vectors": ROWS}, [], {0: 0, 1: 1, 2: 2, 3: 3}),
    ],
)
def test_a_vector_steers_as_hooks_on_those_blocks_do(name, tensors, layers, expected, tiny_folder, tmp_path):
    file = saved(tmp_path / name, tensors)
    flags = [word for layer in layers for word in ("--layer", layer)]
    rows = cli_json("steer", "--vector", file, "--model", tiny_folder, "Hi", "--dose", 2, "--max-tokens", 5, *flags)
    replies = {row["dose"]: row["reply"] for row in rows["items"] if row["direction"] == "vector"}

    module, tokenizer = tiny.reference(tiny_folder), tiny.tokenizer()
    for layer, row in expected.items():
        module.model.layers[layer].register_forward_hook(lambda _m, _i, output, row=row: output + 2 * ROWS[row])
    chat = tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], add_generation_prompt=True)["input_ids"]
    written = module.generate(torch.tensor([chat]), max_new_tokens=5, do_sample=False)[0, len(chat) :]
    assert replies[2] == tokenizer.decode(written).strip() != replies[0]


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"vector": ROWS[0]}, "which layer"),
        ({"direction.1": ROWS[0, :8]}, "width of 8"),
        ({"direction.4": ROWS[0]}, "reaches layer 4"),
        ({"direction.1": ROWS[0] / 0}, "finite numbers"),
        ({"a": ROWS[0], "b": ROWS[1]}, "Name each by its own layer"),
        ({}, "finite numbers"),
    ],
)
def test_a_vector_that_does_not_fit_is_refused(tensors, cause, tiny_folder, tmp_path):
    file = saved(tmp_path / "v.safetensors", tensors)
    assert cause in refusal("steer", "--vector", file, "--model", tiny_folder, "Hi")


@pytest.mark.parametrize("suffix", ["gguf", "safetensors"])
def test_a_stored_vector_opens_and_every_cut_of_it_is_refused(suffix, tmp_path):
    whole = STORED / f"vector-1.{suffix}"
    assert innersay.read_vector(whole).by_layer[2].tolist() == [0.5, -1, 2, 0, 0, 0, 0, 3]
    for layers in (0, [1.5], "2"):
        with pytest.raises(innersay.InputError, match="layer"):
            innersay.read_vector(whole, layers)
    for length in range(0, whole.stat().st_size, 7):
        (cut := tmp_path / whole.name).write_bytes(whole.read_bytes()[:length])
        with pytest.raises(innersay.InputError):
            innersay.read_vector(cut)
