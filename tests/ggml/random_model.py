"""A small Gemma 3 with random weights. Five of its six layers have a sliding window."""

import gguf
import numpy as np

WINDOW, LAYERS, WIDTH, HEADS, HEAD_DIM = 24, 6, 64, 3, 64


def write(path):
    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(path, "gemma3")
    writer.add_context_length(4096)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(1)
    writer.add_key_length(HEAD_DIM)
    writer.add_value_length(HEAD_DIM)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_sliding_window(WINDOW)

    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256])

    def add_matrix(name, rows, columns):
        writer.add_tensor(
            f"{name}.weight", random.standard_normal((rows, columns), np.float32) / columns**0.5
        )

    def add_norm(name, size=WIDTH):
        writer.add_tensor(f"{name}.weight", np.ones(size, np.float32))

    add_matrix("token_embd", len(tokens), WIDTH)
    add_matrix("output", len(tokens), WIDTH)
    add_norm("output_norm")
    for block in (f"blk.{n}" for n in range(LAYERS)):
        for name, heads in {"q": HEADS, "k": 1, "v": 1}.items():
            add_matrix(f"{block}.attn_{name}", heads * HEAD_DIM, WIDTH)
        add_matrix(f"{block}.attn_output", WIDTH, HEADS * HEAD_DIM)
        for name in ("gate", "up", "down"):
            add_matrix(f"{block}.ffn_{name}", WIDTH, WIDTH)
        for name in ("attn", "post_attention", "ffn", "post_ffw"):
            add_norm(f"{block}.{name}_norm")
        for name in ("q", "k"):
            add_norm(f"{block}.attn_{name}_norm", HEAD_DIM)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
