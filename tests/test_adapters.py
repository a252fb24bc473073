"""Adapters against plain peft, and the files of models and adapters: rewritten, or behind a hub that is down."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import peft
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file

import innersay
from innersay import Condition, InputError
from innersay.models import entailment
from innersay.models.local import adapters, checkpoint, hub
from innersay.models.local.adapters import CONFIG, WEIGHTS, Attached, open_adapter
from innersay.models.local.worker import Worker

IDS = torch.tensor([[5, 6, 7, 8, 9, 10]])
EXPERTS = {
    "mixtral": {"num_local_experts": 2, "num_experts_per_tok": 2},
    "qwen3_moe": {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 48, "head_dim": 8},
}


@torch.inference_mode()
def logits(module):
    return module(input_ids=IDS).logits


def state(module):
    """All that an adapter must leave as it was."""
    modules = [(name, id(one), type(one), sorted(vars(one))) for name, one in module.named_modules()]
    weights = [(name, id(weight), weight.requires_grad) for name, weight in module.named_parameters()]
    return modules, weights, module.config.to_dict(), logits(module).tolist()


def save_lora(base, folder, seed=0, **settings):
    """Saves an adapter in which every trainable weight has moved."""
    torch.manual_seed(seed)
    tuned = peft.get_peft_model(
        tiny.reference(base), peft.LoraConfig(**{"r": 2, "target_modules": ["q_proj", "up_proj"]} | settings)
    )
    for weight in tuned.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    tuned.save_pretrained(folder)
    return folder


def edit_config(folder, **settings):
    (folder / CONFIG).write_text(json.dumps(json.loads((folder / CONFIG).read_text()) | settings))


def check_equals_peft_and_comes_off(base, folder, module=None):
    if module is None:
        module = tiny.reference(base)
    expected = logits(peft.PeftModel.from_pretrained(tiny.reference(base), folder))
    assert (expected - logits(module)).abs().max() > 0.01
    before = state(module)
    attached = Attached(module)
    for _ in range(2):
        attached.switch_to(open_adapter(str(folder), base))
        torch.testing.assert_close(logits(module), expected)
        attached.switch_to(None)
        assert state(module) == before


def check_refused(base, folder, message):
    module = tiny.reference(base)
    before = state(module)
    with pytest.raises(InputError, match=message):
        Attached(module).switch_to(open_adapter(str(folder), base))
    assert state(module) == before


def save_experts(folder, architecture):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **tiny.SHAPE | EXPERTS[architecture])
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("architecture", "block", "projections"),
    [("mixtral", "block_sparse_moe", ["w1", "w3", "w2"]), ("qwen3_moe", "mlp", ["gate_proj", "up_proj", "down_proj"])],
)
def test_an_adapter_with_weights_for_each_expert_equals_peft(tmp_path, architecture, block, projections):
    base = save_experts(tmp_path / "base", architecture)
    folder = tmp_path / "lora"
    peft.LoraConfig(r=2, target_modules=projections).save_pretrained(folder)
    weights = {}
    for layer in range(4):
        for expert in range(2):
            for projection, (inputs, outputs) in zip(projections, [(32, 48), (32, 48), (48, 32)], strict=True):
                name = f"base_model.model.model.layers.{layer}.{block}.experts.{expert}.{projection}"
                weights[f"{name}.lora_A.weight"] = 0.1 * torch.randn(2, inputs)
                weights[f"{name}.lora_B.weight"] = 0.1 * torch.randn(outputs, 2)
    save_file(weights, folder / WEIGHTS)
    check_equals_peft_and_comes_off(base, folder)

    save_file({name: weight for name, weight in weights.items() if ".layers.3." not in name}, folder / WEIGHTS)
    check_refused(base, folder, "missing or unexpected")


def save_with_prefix(base, folder, present, other):
    weights = load_file(save_lora(base, folder, target_modules=["up_proj"]) / WEIGHTS)
    renamed = {name.replace(present, other): weight.clone() for name, weight in weights.items()}
    assert renamed.keys().isdisjoint(weights)
    save_file(renamed, folder / WEIGHTS)
    return folder


def test_an_adapter_with_the_older_multimodal_prefix_equals_peft(tmp_path):
    base = tiny.save(tmp_path / "base", "gemma3")
    folder = save_with_prefix(base, tmp_path / "lora", "model.language_model.", "language_model.model.")
    check_equals_peft_and_comes_off(base, folder)


def test_a_prefix_that_peft_does_not_convert_is_refused(tiny_folder, tmp_path):
    folder = save_with_prefix(tiny_folder, tmp_path / "lora", "model.layers.", "model.language_model.layers.")
    check_refused(tiny_folder, folder, "missing or unexpected")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"modules_to_save": ["lm_head", "norm"]},
        {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
        {"trainable_token_indices": [5, 7]},
        {"target_modules": [], "target_parameters": ["up_proj.weight"]},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"use_dora": True},
    ],
    ids=str,
)
def test_every_kind_of_lora_equals_peft_and_leaves_the_base_as_it_was(tmp_path, settings, tied):
    base = tiny.save(tmp_path / "base", tie_word_embeddings=tied)
    check_equals_peft_and_comes_off(base, save_lora(base, tmp_path / "lora", **settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layer_replication": [[0, 3], [1, 4]]}, "replicates layers.*merge it"),
        ({"kasa_config": {}}, "own weights.*merge it"),
        ({"alora_invocation_tokens": [6], "task_type": "CAUSAL_LM"}, "activated LoRA"),
    ],
)
def test_an_adapter_that_cannot_be_worn_is_refused_untouched(tiny_folder, tmp_path, settings, message):
    check_refused(tiny_folder, save_lora(tiny_folder, tmp_path / "lora", **settings), message)


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["q_proj", "up_proj", "norm"]},  # the last is no layer that LoRA can wrap
        {"modules_to_save": ["lm_head"]},
        {"trainable_token_indices": [9999]},
        {"r": 3},
    ],
    ids=str,
)
def test_a_failure_half_way_leaves_the_base_as_it_was(tiny_folder, tmp_path, settings):
    folder = save_lora(tiny_folder, tmp_path / "lora")
    edit_config(folder, **settings)
    check_refused(tiny_folder, folder, "does not fit")


def test_ctrl_c_half_way_leaves_the_base_as_it_was(tiny_folder, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    adapter = open_adapter(str(save_lora(tiny_folder, tmp_path / "lora")), tiny_folder)
    module = tiny.reference(tiny_folder)
    before = state(module)
    monkeypatch.setattr(peft, "set_peft_model_state_dict", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Attached(module).switch_to(adapter)
    assert state(module) == before


@pytest.mark.parametrize("name", ["lm_head.weight", "model.layers.0.mlp.up_proj.base_layer.weight"])
def test_no_base_weight_is_overwritten(tiny_folder, tmp_path, name):
    folder = save_lora(tiny_folder, tmp_path / "lora")
    own = tiny.reference(tiny_folder).get_parameter(name.replace(".base_layer", ""))
    weights = {key: weight.clone() for key, weight in load_file(folder / WEIGHTS).items()}
    save_file(weights | {f"base_model.model.{name}": own.data + 1}, folder / WEIGHTS)
    check_refused(tiny_folder, folder, "replaces the model's own weights")


@pytest.mark.parametrize(
    "copy",
    [
        "unsloth/Llama-3.1-8B-Instruct-bnb-4bit",
        "unsloth/Meta-Llama-3.1-8B-Instruct-unsloth-bnb-4bit",
        "someone/Meta-Llama-3.1-8B-Instruct-AWQ-INT4",
        "someone/Llama-3.1-8B-Instruct-GPTQ-Int4",
        "someone/Llama-3.1-8B-Instruct-FP8",
        "someone/Meta-Llama-3.1-8B-Instruct-quantized.w4a16",
        "meta-llama/Meta-Llama-3.1-8B-Instruct",
    ],
)
def test_a_quantised_copy_counts_as_the_base_and_a_sibling_does_not(tmp_path, capsys, copy):
    plain = "meta-llama/Llama-3.1-8B-Instruct"
    (tmp_path / WEIGHTS).touch()
    for base, model in [(copy, plain), (plain, f"{copy}@main")]:
        (tmp_path / CONFIG).write_text(json.dumps({"base_model_name_or_path": base}))
        for _ in range(2):
            open_adapter(str(tmp_path), model)
        assert capsys.readouterr().err.count("Warning") == 1
        for sibling in (model.replace("-Instruct", ""), model.replace("8B", "70B"), model.replace("3.1", "3")):
            with pytest.raises(InputError, match="was trained on"):
                open_adapter(str(tmp_path), sibling)
    open_adapter(str(tmp_path), "mirror/llama-3.1-8b-instruct")
    assert capsys.readouterr().err == ""


def test_an_adapter_on_offloaded_layers_equals_peft(tiny_folder, tmp_path):
    module = tiny.offloaded(tiny_folder, tmp_path / "offload")
    folder = save_lora(tiny_folder, tmp_path / "lora")
    expected = logits(peft.PeftModel.from_pretrained(tiny.reference(tiny_folder), folder))
    bare = logits(tiny.reference(tiny_folder))
    attached = Attached(module)
    for _ in range(2):
        attached.switch_to(open_adapter(str(folder), tiny_folder))
        torch.testing.assert_close(logits(module), expected)
        attached.switch_to(None)
        torch.testing.assert_close(logits(module), bare)
    assert module.model.layers[2].mlp.up_proj.weight.is_meta


@pytest.mark.parametrize("settings", [{"use_dora": True}, {"modules_to_save": ["down_proj"]}], ids=str)
def test_an_adapter_that_needs_offloaded_weights_is_refused(tiny_folder, tmp_path, settings):
    module = tiny.offloaded(tiny_folder, tmp_path / "offload")
    adapter = open_adapter(str(save_lora(tiny_folder, tmp_path / "lora", **settings)), tiny_folder)
    with pytest.raises(InputError, match=r"offloaded.*merge it"):
        Attached(module).switch_to(adapter)
    torch.testing.assert_close(logits(module), logits(tiny.reference(tiny_folder)))


def next_token_logprob(model, reference):
    """Returns our log-probability of one continuation, and the reference's."""
    with torch.no_grad():
        logprobs = reference(torch.tensor([model.render("cat").tokens])).logits[0, -1].log_softmax(-1)
    return model.score(["cat"], [["s"]]).logprobs[0, 0], float(logprobs[model.renderer.encode("s")[0]])


@pytest.mark.parametrize("when", ["before reading", "while reading", "deleted"])
def test_a_rewritten_model_is_not_cached_under_its_old_digest(tmp_path, monkeypatch, when):
    folder = tiny.save(tmp_path / "model")
    model = innersay.load(folder)
    with monkeypatch.context() as patch:
        if when == "before reading":
            tiny.save(folder, seed=1)
        elif when == "while reading":
            patch.setattr(checkpoint.progress, "say", lambda _: tiny.save(folder, seed=1))
        else:
            shutil.rmtree(folder)
        with pytest.raises(InputError, match="Load it again"):
            model.score(["cat"], [["s"]])
    tiny.save(folder)
    ours, expected = next_token_logprob(innersay.load(folder), tiny.reference(folder))
    assert ours == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("when", ["before reading", "while reading", "deleted"])
def test_a_rewritten_adapter_is_not_cached_under_its_old_digest(tiny_folder, tmp_path, monkeypatch, when):
    def rewrite_and_read(path):
        save_lora(tiny_folder, folder, seed=1)
        return load_file(path)

    folder = save_lora(tiny_folder, tmp_path / "lora")
    original = shutil.copytree(folder, tmp_path / "original")
    model = innersay.load(tiny_folder)
    tuned = model.under(Condition(adapter=folder))
    with monkeypatch.context() as patch:
        if when == "before reading":
            save_lora(tiny_folder, folder, seed=1)
        elif when == "while reading":
            patch.setattr(adapters, "load_file", rewrite_and_read)
        else:
            shutil.rmtree(folder)
        with pytest.raises(InputError, match="Load it again"):
            tuned.score(["cat"], [["s"]])
    reference = peft.PeftModel.from_pretrained(tiny.reference(tiny_folder), original)
    ours, expected = next_token_logprob(model.under(Condition(adapter=original)), reference)
    assert ours == pytest.approx(expected, abs=1e-4)


def test_a_worker_refuses_a_folder_of_another_revision(tmp_path):
    folder = tiny.save(tmp_path / "model")
    revision = innersay.load(folder).info.revision
    worker = Worker(torch.get_num_threads())
    worker.load(folder, revision, "cpu", "float32", False)
    tiny.save(folder, seed=1)
    with pytest.raises(InputError, match="Load it again"):
        worker.load(folder, revision, "cpu", "float32", False)
    worker.close()


@pytest.fixture(params=["hangs", 503, 429])
def failing_hub(request, tmp_path, monkeypatch):
    """Points huggingface_hub at a loopback server that fails and an empty cache. Gives the paths that are asked for."""
    asked = []
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if request.param == "hangs":
                finished.wait(2)
            else:
                self.send_error(request.param)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    # First, since this client is made on first use, and would keep the dead endpoint for all later tests.
    monkeypatch.setattr(transformers.utils.hub.hf_api(), "endpoint", endpoint)
    # huggingface_hub reads HF_ENDPOINT and HF_HUB_CACHE when it is imported.
    constants = huggingface_hub.constants
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)  # it makes a request of its own
    monkeypatch.setattr(hub, "PATIENCE", 0.3)
    monkeypatch.setattr(hub, "PATIENCE_WITH_WEIGHTS", 0.3)
    yield asked
    finished.set()
    server.shutdown()
    server.server_close()


def put_in_hub_cache(folder, repository, cache):
    commit = "a" * 40
    root = cache / f"models--{repository.replace('/', '--')}"
    shutil.copytree(folder, root / "snapshots" / commit)
    (root / "refs").mkdir()
    (root / "refs/main").write_text(commit)


def test_a_downloaded_model_and_adapter_load_while_the_hub_is_down(failing_hub, tiny_folder, tmp_path):
    folder = save_lora(tiny_folder, tmp_path / "lora")
    put_in_hub_cache(tiny_folder, "someone/tiny", tmp_path / "hub")
    put_in_hub_cache(folder, "someone/lora", tmp_path / "hub")
    (tmp_path / "hub/models--someone--tiny/snapshots" / ("a" * 40) / "generation_config.json").write_text(
        json.dumps({"eos_token_id": 7})
    )
    model = innersay.load("someone/tiny").under(Condition(adapter="someone/lora"))
    ours, expected = next_token_logprob(model, peft.PeftModel.from_pretrained(tiny.reference(tiny_folder), folder))
    assert ours == pytest.approx(expected, abs=1e-4)
    assert 7 in model.runner.checkpoint.stop_tokens
    assert failing_hub == ["/someone/tiny/resolve/main/config.json", f"/someone/lora/resolve/main/{CONFIG}"]


def test_a_model_that_is_not_downloaded_blames_the_hub_at_once(failing_hub):
    with pytest.raises(InputError, match="cannot be reached"):
        innersay.load("someone/tiny")
    assert len(failing_hub) == 1


def test_the_downloaded_judge_loads_while_the_hub_is_down(failing_hub, tiny_folder, tmp_path, monkeypatch):
    put_in_hub_cache(tiny_folder, "someone/judge", tmp_path / "hub")
    monkeypatch.setattr(entailment, "NAME", "someone/judge")
    monkeypatch.setattr(entailment, "REVISION", "a" * 40)
    _, network = entailment.Entailment()._loaded
    assert network.config.model_type == tiny.reference(tiny_folder).config.model_type
    assert failing_hub == ["/someone/judge/resolve/main/config.json"]
