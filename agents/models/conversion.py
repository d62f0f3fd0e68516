"""Convert a Granite 4.0 or SmolLM2 checkpoint from safetensors to an 8-bit GGUF file."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Config = dict[str, Any]

WEIGHTS = "model.safetensors"
# Each family's model type and vocabulary size. Another would load without complaint and be tokenized wrongly.
_SMOLLM = ("llama", 49152)
_GRANITE = ("granitemoehybrid", 100352)


def can_convert(config_file: Path) -> bool:
    config = json.loads(config_file.read_bytes())
    # Granite's hybrid and mixture-of-experts sizes have the same model type, and other layers.
    plain = set(config.get("layer_types") or ()) <= {"attention"} and not config.get("num_local_experts")
    return plain and _family(config) in (_SMOLLM, _GRANITE)


def convert(fetch: Callable[[str], Path], target: Path) -> None:
    """Write the checkpoint to `target` as GGUF. `fetch` gives one of its files by name."""
    config = json.loads(fetch("config.json").read_bytes())
    is_granite = _family(config) == _GRANITE
    writer = gguf.GGUFWriter(target, "granite" if is_granite else "llama")
    _add_shape(writer, config)
    _add_vocabulary(writer, config, json.loads(fetch("tokenizer.json").read_bytes()))
    if is_granite:
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
        writer.add_tokenizer_pre("dbrx")
        writer.add_chat_template(fetch("chat_template.jinja").read_text("utf-8"))
    else:
        writer.add_tokenizer_pre("smollm")
        writer.add_chat_template(SMOLLM_TEMPLATE)

    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in _tensors(fetch(WEIGHTS), config):
        # Four bits are faster, but cost a model this small its judgement (docs/benchmarks.md).
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(
            str(names.get_name(name, (".weight",))), gguf.quantize(tensor, kind), raw_dtype=kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _family(config: Config) -> tuple[object, object]:
    return config.get("model_type"), config.get("vocab_size")


def _add_shape(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config.get("shared_intermediate_size") or config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_vocabulary(writer: gguf.GGUFWriter, config: Config, tokenizer: dict[str, Any]) -> None:
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    # Control tokens are left out of a reply, and <tool_call> must stay in it.
    types = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in added
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(file: Path, config: Config) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The weights, under the names and in the layout of a llama."""
    with safe_open(file, "numpy") as weights:
        for name in weights.keys():  # noqa: SIM118  (not a dict)
            tensor = weights.get_tensor(name).astype(np.float32)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                # llama.cpp rotates neighbouring pairs, where the checkpoint rotates halves.
                heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
                halves = tensor.reshape(heads, 2, -1, tensor.shape[1])
                yield name, halves.swapaxes(1, 2).reshape(tensor.shape)
            elif "shared_mlp.input_linear" in name:
                gate, up = np.split(tensor, 2)
                yield name.replace("shared_mlp.input_linear", "mlp.gate_proj"), gate
                yield name.replace("shared_mlp.input_linear", "mlp.up_proj"), up
            else:
                yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


# SmolLM2's own template drops tools without a word. This is ChatML with the call format it learnt.
SMOLLM_TEMPLATE = r"""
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
