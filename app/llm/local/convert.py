"""Converts a model of the SmolLM families from safetensors to the GGUF that llama.cpp reads."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
TEMPLATE = "chat_template.jinja"
"""Older models keep it in tokenizer_config.json."""
WEIGHTS = "model*.safetensors"
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0
# By a model's class and its steps for splitting text: llama.cpp's names for the same.
FAMILIES = {
    ("LlamaForCausalLM", "Digits", "ByteLevel"): ("llama", "smollm"),
    ("SmolLM3ForCausalLM", "Split", "ByteLevel"): ("smollm3", "llama-bpe"),
}


def _descriptions(folder: Path) -> tuple[Any, Any, Any]:
    """The model's config, its tokenizer and its chat template."""
    config, tokenizer, chat = (json.loads((folder / name).read_bytes()) for name in DESCRIPTIONS)
    if (folder / TEMPLATE).exists():
        return config, tokenizer, (folder / TEMPLATE).read_text(encoding="utf-8")
    return config, tokenizer, chat.get("chat_template")


def _family(config: Any, tokenizer: Any) -> Any:
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    return *(config.get("architectures") or []), *(step["type"] for step in steps)


def can_convert(folder: Path) -> bool:
    """Any other model would convert without an error, and then talk nonsense."""
    config, tokenizer, template = _descriptions(folder)
    return (
        _family(config, tokenizer) in FAMILIES
        and config.get("torch_dtype", config.get("dtype")) == "bfloat16"
        and not config.get("rope_scaling")
        and isinstance(template, str)
    )


def convert(folder: Path, target: Path) -> None:
    config, tokenizer, template = _descriptions(folder)
    architecture, splitter = FAMILIES[_family(config, tokenizer)]
    writer = gguf.GGUFWriter(target, architecture, use_temp_file=True)
    _add_shape(writer, config)
    _add_vocabulary(writer, config, tokenizer)
    writer.add_tokenizer_pre(splitter)
    writer.add_chat_template(template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in chain.from_iterable(map(_tensors, sorted(folder.glob(WEIGHTS)))):
        if count := heads.get(name.split(".")[-2]):
            # Rotary embeddings pair a head's two halves there, and its neighbouring rows here.
            weights = (
                weights.reshape(count, 2, -1, weights.shape[1])
                .swapaxes(1, 2)
                .reshape(weights.shape)
            )
        new_name = str(names.get_name(name, try_suffixes=(".weight",)))
        if weights.ndim == 1:
            writer.add_tensor(new_name, weights)
        else:
            writer.add_tensor(
                new_name, gguf.quantize(weights, QUANTIZATION), raw_dtype=QUANTIZATION
            )

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: Any) -> None:
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = sorted(ids, key=ids.get)
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for token in added.values():  # a control token is left out of a reply, and <tool_call> is none
        kinds[token["id"]] = gguf.TokenType["CONTROL" if token["special"] else "USER_DEFINED"]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        base = file.tell()
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            file.seek(base + start)
            halves = np.frombuffer(file.read(end - start), "<u2").reshape(entry["shape"])
            yield name, (halves.astype(np.uint32) << 16).view(np.float32)
