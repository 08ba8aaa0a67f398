"""Small models with random weights, and a sliding window in some of their layers."""

import gguf
import numpy as np

WINDOW, WIDTH, HEADS, HEAD_DIM, EXPERTS = 24, 64, 3, 64, 2
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]


class Writer(gguf.GGUFWriter):
    """It starts with all that lies outside the layers."""

    def __init__(self, path, architecture, layers):
        super().__init__(path, architecture)
        self.random = np.random.default_rng(1)
        self.blocks = [f"blk.{n}" for n in range(layers)]
        self.add_context_length(4096)
        self.add_block_count(layers)
        self.add_embedding_length(WIDTH)
        self.add_feed_forward_length(WIDTH)
        self.add_head_count(HEADS)
        self.add_head_count_kv(1)
        self.add_key_length(HEAD_DIM)
        self.add_value_length(HEAD_DIM)
        self.add_layer_norm_rms_eps(1e-6)
        self.add_sliding_window(WINDOW)

        kinds = gguf.TokenType
        self.add_tokenizer_model("llama")
        self.add_token_list(TOKENS)
        self.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256])

        self.add_matrix("token_embd", len(TOKENS), WIDTH)
        self.add_matrix("output", len(TOKENS), WIDTH)
        self.add_norm("output_norm")

    def add_matrix(self, name, *shape, with_bias=False):
        self.add_tensor(f"{name}.weight", self.random.standard_normal(shape, np.float32) / shape[-1] ** 0.5)
        if with_bias:
            self.add_tensor(f"{name}.bias", np.zeros(shape[:-1], np.float32))

    def add_norm(self, name, size=WIDTH):
        self.add_tensor(f"{name}.weight", np.ones(size, np.float32))

    def add_attention(self, block, with_bias=False):
        for name, heads in {"q": HEADS, "k": 1, "v": 1}.items():
            self.add_matrix(f"{block}.attn_{name}", heads * HEAD_DIM, WIDTH)
        self.add_matrix(f"{block}.attn_output", WIDTH, HEADS * HEAD_DIM, with_bias=with_bias)
        for name in ("attn", "post_attention"):
            self.add_norm(f"{block}.{name}_norm")

    def finish(self):
        self.write_header_to_file()
        self.write_kv_data_to_file()
        self.write_tensors_to_file()
        self.close()


def write_gemma3(path):
    """Five of its six layers have the window."""
    writer = Writer(path, "gemma3", layers=6)
    for block in writer.blocks:
        writer.add_attention(block)
        for name in ("gate", "up", "down"):
            writer.add_matrix(f"{block}.ffn_{name}", WIDTH, WIDTH)
        for name in ("ffn", "post_ffw"):
            writer.add_norm(f"{block}.{name}_norm")
        for name in ("q", "k"):
            writer.add_norm(f"{block}.attn_{name}_norm", HEAD_DIM)
    writer.finish()


def write_gpt_oss(path):
    """Its attention has sinks, which are weights."""
    writer = Writer(path, "gpt-oss", layers=2)
    writer.add_expert_count(EXPERTS)
    writer.add_expert_used_count(EXPERTS)
    writer.add_expert_feed_forward_length(WIDTH)
    for block in writer.blocks:
        writer.add_attention(block, with_bias=True)
        writer.add_tensor(f"{block}.attn_sinks.weight", np.arange(1, HEADS + 1, dtype=np.float32))
        writer.add_matrix(f"{block}.ffn_gate_inp", EXPERTS, WIDTH, with_bias=True)
        for name in ("gate", "up", "down"):
            writer.add_matrix(f"{block}.ffn_{name}_exps", EXPERTS, WIDTH, WIDTH, with_bias=True)
    writer.finish()
