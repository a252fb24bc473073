"""Tiny random models of every supported architecture, with a byte-level tokenizer. Nothing is downloaded."""

import tokenizers
import torch
import transformers

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CONTROLS = [
    "<|im_start|>",
    "<|im_end|>",
    "<s>",
    "<|start|>",
    "<|end|>",
    "<|channel|>",
    "<|message|>",
    "<|return|>",
]
WINDOW = 8
SHAPE = {
    "vocab_size": 288,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "initializer_range": 0.15,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}
WINDOWED = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"] * 2}
GEMMA = SHAPE | WINDOWED | {"head_dim": 8}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "image_size": 16,
    "patch_size": 8,
}
MISTRAL_TEXT = SHAPE | {"model_type": "mistral", "sliding_window": None}
PIXTRAL = VISION | {"model_type": "pixtral"}
LINEAR = {
    "head_dim": 16,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
SMALL = {key: SHAPE[key] for key in ("vocab_size", "initializer_range", "bos_token_id", "eos_token_id")}
# model type: its settings, and the path that it must get
ARCHITECTURES = {
    "llama": (SHAPE, "tree"),
    "qwen3": (SHAPE | WINDOWED | {"head_dim": 8, "use_sliding_window": True}, "tree"),
    "qwen3_5_text": (SHAPE | LINEAR, "stem"),
    "gemma2": (GEMMA | {"attn_logit_softcapping": 0.3, "final_logit_softcapping": 2.0}, "tree"),
    "gemma3_text": (GEMMA, "tree"),
    "gemma3": ({"text_config": GEMMA, "vision_config": VISION, "mm_tokens_per_image": 4}, "tree"),
    "gemma4_text": (GEMMA | {"vocab_size_per_layer_input": 288, "hidden_size_per_layer_input": 8}, "stem"),
    "gpt_oss": (GEMMA | {"num_local_experts": 4, "num_experts_per_tok": 2}, "tree"),
    "mistral": (SHAPE | {"sliding_window": WINDOW}, "tree"),
    "mistral3": ({"text_config": MISTRAL_TEXT, "vision_config": PIXTRAL, "tie_word_embeddings": False}, "tree"),
    "olmo2": (SHAPE, "tree"),
    "olmo3": (SHAPE | WINDOWED, "tree"),
    "gpt2": (SMALL | {"n_embd": 32, "n_layer": 4, "n_head": 4}, "tree"),
    # Its attention is its own, and its blocks return tuples.
    "bloom": (SMALL | {"hidden_size": 32, "n_layer": 4, "n_head": 4}, "stem"),
}


def tokenizer(template=CHATML, bos=False, controls=()):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    merges = [("Y", "e"), ("Ye", "s"), ("N", "o"), ("Ġ", "Yes"), ("Ġ", "No"), ("n", "o")]
    merges += [("Ġ", letter) for letter in "ABCDT"]
    vocabulary = {token: i for i, token in enumerate(alphabet + ["".join(pair) for pair in merges])}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_special_tokens(CONTROLS)
    backend.add_tokens(["<think>", "</think>"])
    backend.add_special_tokens(list(controls))
    backend.add_tokens([f"<unused{i}>" for i in range(SHAPE["vocab_size"] - backend.get_vocab_size())])
    if bos:
        start = ("<s>", backend.token_to_id("<s>"))
        backend.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[start])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", bos_token="<s>", chat_template=template
    )


def auto_class(config):
    only_with_vision = config.model_type == "mistral3"
    return transformers.AutoModelForImageTextToText if only_with_vision else transformers.AutoModelForCausalLM


def save(folder, architecture="llama", template=CHATML, seed=0, controls=(), **settings):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(architecture, **ARCHITECTURES[architecture][0] | settings)
    auto_class(config).from_config(config).save_pretrained(folder)
    tokenizer(template, controls=controls).save_pretrained(folder)
    return str(folder)


def reference(folder):
    """Plain transformers, with the attention that honours every setting."""
    config = transformers.AutoConfig.from_pretrained(folder)
    return auto_class(config).from_pretrained(folder, attn_implementation="eager").eval()


def offloaded(folder, scratch):
    """A Llama whose two middle blocks accelerate keeps on the disk."""
    places = dict.fromkeys(["model.embed_tokens", "model.rotary_emb", "model.norm", "lm_head"], "cpu")
    places |= {f"model.layers.{layer}": place for layer, place in enumerate(["cpu", "disk", "disk", "cpu"])}
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", device_map=places, offload_folder=scratch
    )
