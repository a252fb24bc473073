"""Times decoding by llama.cpp's `llama-batched-bench`, on a float32 copy of a Llama-shaped model."""

import json
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

PROGRAM = "llama-batched-bench"
# llama.cpp rounds each sequence's share of the context up to a multiple of this.
CONTEXT_A_SEQUENCE = 256


def what_is_missing():
    """Returns what has to be installed first, or None."""
    if not shutil.which(PROGRAM):
        return f"{PROGRAM} is not on the PATH. Install llama.cpp, for instance from conda-forge."
    if not find_spec("gguf"):
        return "the gguf package is not installed. Run: pip install gguf"
    return None


def decoding_rates(module, batches, prompt_tokens, steps, threads):
    """Returns the tokens a second at each size of batch."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.gguf")
        write_gguf(module, file)
        options = {
            "--model": file,
            "--threads": threads,
            "--threads-batch": threads,
            "--gpu-layers": 0,
            "--cache-type-k": "f32",
            "--cache-type-v": "f32",
            "--flash-attn": "off",  # it would round the keys and values to float16
            "--ctx-size": CONTEXT_A_SEQUENCE * max(batches),
            "-npp": prompt_tokens,
            "-ntg": steps,
            "-npl": ",".join(map(str, batches)),
            "--output-format": "jsonl",
        }
        arguments = [str(word) for option in options.items() for word in option]
        finished = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True)
    rows = [json.loads(line) for line in finished.stdout.splitlines() if line.startswith("{")]
    if finished.returncode or len(rows) != len(batches):
        sys.exit(f"{PROGRAM} failed:\n{finished.stderr[-2000:]}")
    return [row["speed_tg"] for row in rows]


def write_gguf(module, file, tokenizer=None):
    """Writes the model in llama.cpp's format. Without its tokenizer, the file serves for timing only."""
    import gguf

    config = module.config
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    if tokenizer is None:
        writer.add_tokenizer_model("none")
    else:
        add_smollm_tokenizer(writer, tokenizer)
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in module.named_parameters():
        values = weight.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            values = with_rotary_pairs_adjacent(values, config.head_dim)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def with_rotary_pairs_adjacent(weight, head_width):
    """transformers turns each row of a head with the one half a head further on, and llama.cpp with its neighbour."""
    halves = weight.reshape(-1, 2, head_width // 2, weight.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weight.shape)


def add_smollm_tokenizer(writer, tokenizer):
    import gguf

    tokens = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    added = tokenizer.get_added_vocab()
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
