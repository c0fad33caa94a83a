"""The layout of SmolLM3, in miniature. The real one is too large for a test run."""

import json

import gguf
import numpy as np

from app.llm.local.convert import can_convert, convert

SIZES = "hidden_size intermediate_size max_position_embeddings"
COUNTS = "num_hidden_layers num_attention_heads num_key_value_heads bos_token_id eos_token_id"
CONFIG = {
    **dict.fromkeys(SIZES.split(), 32),
    **dict.fromkeys(COUNTS.split(), 1),
    "architectures": ["SmolLM3ForCausalLM"],
    "torch_dtype": "bfloat16",
    "rms_norm_eps": 1e-6,
    "rope_theta": 5e6,
}
TOKENIZER = {
    "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
    "model": {"vocab": {"a": 0}, "merges": [["a", "a"]]},
    "added_tokens": [
        {"id": 1, "content": "<|im_end|>", "special": True},
        {"id": 2, "content": "<tool_call>", "special": False},
    ],
}


def safetensors(name, weights):
    content = (weights.astype(np.float32).view(np.uint32) >> 16).astype("<u2").tobytes()
    header = json.dumps({name: {"shape": weights.shape, "data_offsets": [0, len(content)]}})
    return len(header).to_bytes(8, "little") + header.encode() + content


def test_every_shard_the_template_and_visible_tags_reach_the_file(tmp_path):
    described = {"config": CONFIG, "tokenizer": TOKENIZER, "tokenizer_config": {}}
    for name, content in described.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    assert not can_convert(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("──{{ messages }}", encoding="utf-8")
    assert can_convert(tmp_path)
    shards = {"model.embed_tokens.weight": np.ones((3, 32)), "model.norm.weight": np.arange(32)}
    for number, shard in enumerate(shards.items(), 1):
        (tmp_path / f"model-0000{number}-of-00002.safetensors").write_bytes(safetensors(*shard))

    convert(tmp_path, tmp_path / "model.gguf")

    made = gguf.GGUFReader(tmp_path / "model.gguf")
    assert [tensor.name for tensor in made.tensors] == ["token_embd.weight", "output_norm.weight"]
    assert list(made.tensors[1].data) == list(range(32))
    assert made.fields["general.architecture"].contents() == "smollm3"
    assert made.fields["tokenizer.chat_template"].contents() == "──{{ messages }}"
    kinds = [gguf.TokenType[name] for name in ("NORMAL", "CONTROL", "USER_DEFINED")]
    assert made.fields["tokenizer.ggml.token_type"].contents() == kinds
