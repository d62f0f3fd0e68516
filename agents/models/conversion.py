"""Convert a SmolLM2-style checkpoint from safetensors to an 8-bit GGUF file."""

import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from safetensors import safe_open

FILES = ("config.json", "tokenizer.json", "model.safetensors")
VOCABULARY_SIZE = 49152


def can_convert(config: Path) -> bool:
    """Another family would load without complaint and then be tokenized wrongly."""
    settings = json.loads(config.read_bytes())
    return bool(settings.get("model_type") == "llama" and settings.get("vocab_size") == VOCABULARY_SIZE)


def convert(config_file: Path, tokenizer_file: Path, weights_file: Path, target: Path) -> None:
    config = json.loads(config_file.read_bytes())
    tokenizer = json.loads(tokenizer_file.read_bytes())
    heads = config["num_attention_heads"]
    kv_heads = config["num_key_value_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHAT_TEMPLATE)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(weights_file, "numpy") as weights:
        for name in weights.keys():  # noqa: SIM118  (not a dict)
            tensor = weights.get_tensor(name).astype(np.float32)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                # llama.cpp rotates neighbouring pairs, where the checkpoint rotates halves.
                count = heads if "q_proj" in name else kv_heads
                tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(
                str(names.get_name(name, (".weight",))), gguf.quantize(tensor, kind), raw_dtype=kind
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


# The models' own template drops tools without a word. This is ChatML with the call format they learnt.
CHAT_TEMPLATE = r"""
{%- set system = messages[0].content if messages[0].role == 'system' else 'You are a helpful assistant.' -%}
{{- '<|im_start|>system\n' + system -}}
{%- if tools -%}
    {{- '\n\nYou have access to the following tools:\n<tools>' + (tools | tojson) + '</tools>\n\n' -}}
    {{- 'To call a tool, reply in exactly this format and add no other text:\n' -}}
    {{- '<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>' -}}
{%- endif -%}
{{- '<|im_end|>\n' -}}
{%- for message in messages -%}
    {%- if message.role == 'tool' -%}
        {{- '<|im_start|>user\n<tool_response>' + message.content + '</tool_response><|im_end|>\n' -}}
    {%- elif message.role != 'system' or not loop.first -%}
        {{- '<|im_start|>' + message.role + '\n' + (message.content or '') -}}
        {%- if message.tool_calls -%}
            {{- '<tool_call>[' -}}
            {%- for call in message.tool_calls -%}
                {{- '{"name": "' + call.function.name + '", "arguments": ' + (call.function.arguments | tojson) -}}
                {{- '}' if loop.last else '}, ' -}}
            {%- endfor -%}
            {{- ']</tool_call>' -}}
        {%- endif -%}
        {{- '<|im_end|>\n' -}}
    {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\n' -}}{%- endif -%}
""".strip()
