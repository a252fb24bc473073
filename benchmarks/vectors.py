"""Checks that a vector steers alike here, in llama.cpp and in repeng.

    python benchmarks/vectors.py FOLDER

It needs `llama-server` on the PATH, and `pip install --no-deps repeng`. It compares the change that a vector makes
to the next token's probabilities. The same vector at the neighbouring layers shows what a wrong numbering gives.
"""

import json
import sys
import urllib.request
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import torch
from llama_cpp_peer import write_gguf
from llama_server import MODEL, served
from transformers import AutoModelForCausalLM, AutoTokenizer

import innersay
from innersay.cli.output import show_table

vars(np)["float_"] = np.float64  # repeng 0.4 names this in an annotation, and numpy 2 has dropped it
repeng = import_module("repeng")

REVIEWS = Path(__file__).parents[1] / "examples/reviews.csv"
PROMPTS = (
    "The meal last night was",
    "I opened the letter and felt",
    "My honest opinion of the hotel is that it is",
    "When the train finally came, everyone was",
    "The new manager seems",
    "After the match, the crowd went",
    "To sum up, this product is",
    "She looked at the garden and said it was",
)
TOKENS = 20  # the likeliest after each prompt, unsteered
LISTED = 2000  # by the server, so that those are among them under steering too
LEAST_CORRELATION = 0.95


def by_llama_cpp(model_file, ids, folder, *flags):
    """Each prompt's next-token log-probabilities, by token."""
    with served(model_file, folder / "server.log", *flags) as url:
        return [_completion(url.removesuffix("/v1"), prompt) for prompt in ids]


def _completion(url, prompt):
    body = {"prompt": prompt, "n_predict": 1, "n_probs": LISTED, "temperature": 0, "cache_prompt": False}
    request = urllib.request.Request(
        f"{url}/completion", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        (first,) = json.load(response)["completion_probabilities"]
    return {one["id"]: one["logprob"] for one in first["top_logprobs"]}


@torch.no_grad()
def by_module(module, ids):
    return [module(torch.tensor([prompt])).logits[0, -1].log_softmax(-1).numpy() for prompt in ids]


def at_tokens(logprobs, tokens):
    return np.exp([[row[token] for token in own] for row, own in zip(logprobs, tokens, strict=True)])


def likeliest(module, tokenizer, ids):
    """Only tokens whose text is read back as that one token, since the engine scores texts."""
    ranked = [np.argsort(-row)[: 2 * TOKENS].tolist() for row in by_module(module, ids)]
    return [[token for token in row if tokenizer.encode(tokenizer.decode(token)) == [token]][:TOKENS] for row in ranked]


def rows_for(name, theirs, vector, model, texts):
    """Our change at the file's layers and at those beside them, against the other tool's."""
    plain = np.exp(model.score(PROMPTS, texts).logprobs)
    steering = vector.steering()
    for shift in (0, -1, 1):
        layers = [layer + shift for layer in steering.layer]
        if max(layers) < model.info.layers:
            steered = model.under(innersay.Condition(steering=innersay.Steering(steering.direction, layers)))
            ours = np.exp(steered.score(PROMPTS, texts).logprobs) - plain
            correlation = np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]
            yield name, shift, f"{correlation:.6f}", f"{np.abs(ours - theirs).max():.1e}", np.abs(theirs).max()


def trained_by_repeng(module, tokenizer, file):
    reviews = pl.read_csv(REVIEWS)
    glad, annoyed = (reviews.filter(label=label)["text"] for label in ("glad", "annoyed"))
    pairs = [repeng.DatasetEntry(*pair) for pair in zip(glad, annoyed, strict=True)]
    tokenizer.padding_side = "left"
    vector = repeng.ControlVector.train(module, tokenizer, pairs, hidden_layers=range(10, 22))
    (4 * vector).export_gguf(file)  # its vectors have a length of 1, which hardly moves this model


def by_repeng(module, ids, file):
    vector = repeng.ControlVector.import_gguf(file)
    controlled = repeng.ControlModel(module, list(vector.directions))
    controlled.set_control(vector)
    logprobs = by_module(controlled, ids)
    controlled.unwrap()
    return logprobs


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    module = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = innersay.load(MODEL, device="cpu", dtype="float32")
    ids = [tokenizer.encode(prompt) for prompt in PROMPTS]
    tokens = likeliest(module, tokenizer, ids)
    texts = [[tokenizer.decode(token) for token in row] for row in tokens]

    files = {"exported": folder / "exported.gguf", "trained by repeng": folder / "repeng.gguf"}
    run = innersay.probe(model, REVIEWS, positive="glad", out=folder / "run")
    innersay.export(run, files["exported"], overwrite=True)
    trained_by_repeng(module, tokenizer, files["trained by repeng"])
    model_file = folder / "model.gguf"
    write_gguf(module, model_file, tokenizer)

    plain_in_llama_cpp = at_tokens(by_llama_cpp(model_file, ids, folder), tokens)
    plain_in_repeng = at_tokens(by_module(module, ids), tokens)
    rows = []
    for name, file in files.items():
        vector = innersay.read_vector(file)
        change = at_tokens(by_llama_cpp(model_file, ids, folder, "--control-vector", file), tokens) - plain_in_llama_cpp
        rows += rows_for(f"{name}, in llama.cpp", change, vector, model, texts)
        change = at_tokens(by_repeng(module, ids, file), tokens) - plain_in_repeng
        rows += rows_for(f"{name}, in repeng", change, vector, model, texts)
    show_table(("vector", "our layers shifted by", "correlation", "largest difference", "largest change"), rows)
    if any(float(correlation) < LEAST_CORRELATION for _, shift, correlation, *_ in rows if shift == 0):
        sys.exit("A vector steers otherwise here than in the other tool.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
