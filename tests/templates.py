"""Small chat templates of our own, each with one habit of a real family."""

CONTROLS = ["<|channel>", "<channel|>", "<|observation|>"]

# Writes the system prompt only into a last turn that is the user's, as Mistral Nemo's does.
LATE_SYSTEM = (
    "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}<|start|>"
    "{{ messages[0].content + '\n\n' if loop.last and messages[0].role == 'system' }}{{ m.content }}<|end|>"
    "{% else %}{{ m.content }}<|im_end|>{% endif %}{% endfor %}"
)
# Its switch is `thinking`, and acts only on the default system prompt, as Granite 3.3's does.
RESPONSE = (
    "{% if messages[0].role != 'system' %}<|im_start|>system\nHelp."
    "{{ ' Use <think> and <response>.' if thinking }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Only its prompt has the empty thought block, as Gemma 4's does.
THOUGHT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content | trim }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{{ '<|channel>thought\n<channel|>' if not enable_thinking }}{% endif %}"
)
# Opens turns and closes none, and has line breaks of its own around think tags, as GLM's does.
OPENERS = (
    "{% for m in messages %}{% if m.role == 'assistant' %}<|message|>\n<think>{{ m.reasoning_content }}</think>\n"
    "{{ m.content }}{% for c in m.tool_calls or [] %}{{ c.function.name }}{{ c.function.arguments | tojson }}"
    "{% endfor %}{% else %}{{ '<|observation|>' if m.role == 'tool' else '<|start|>' }}{{ m.content }}{% endif %}"
    "{% endfor %}{% if add_generation_prompt %}<|message|>{{ '\n<think></think>' if not enable_thinking }}{% endif %}"
)
# Has a notation for tool calls, and wants their arguments parsed.
TOOLS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}{% for c in m.tool_calls or [] %}"
    "<|start|>{{ c.function.name }}{% for k, v in c.function.arguments | items %} {{ k }}={{ v }}{% endfor %}<|end|>"
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Writes only a turn's first call, in a channel and with a closing token of its own, as GPT-OSS's does.
CHANNEL_TOOLS = (
    "{% for m in messages %}<|start|>{{ m.role }}{% if m.tool_calls %}{% set f = m.tool_calls[0].function %}"
    " to={{ f.name }}<|channel|>commentary<|message|>{{ f.arguments | tojson }}<|observation|>{% else %}"
    "{{ '<|channel|>final' if m.role == 'assistant' }}<|message|>{{ m.content }}<|end|>{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
# Takes an opening system turn, and then only user and assistant in turns.
STRICT = (
    "{% for m in messages %}{% if not loop.first and (m.role not in ('user', 'assistant') or "
    "m.role == loop.previtem.role) %}{{ raise_exception('roles must alternate') }}{% endif %}"
    "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
