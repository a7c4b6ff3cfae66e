"""Writes tiny.gguf: a four-layer Llama with random 8-bit weights and no vocabulary."""
import gguf
import numpy

LAYERS, WIDTH, HIDDEN, HEADS, WORDS = 4, 256, 512, 4, 512
EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0

model = gguf.GGUFWriter("tiny.gguf", "llama")
model.add_block_count(LAYERS)
model.add_context_length(512)
model.add_embedding_length(WIDTH)
model.add_feed_forward_length(HIDDEN)
model.add_head_count(HEADS)
model.add_layer_norm_rms_eps(1e-5)
model.add_vocab_size(WORDS)
model.add_tokenizer_model("none")

square, wide = (WIDTH, WIDTH), (HIDDEN, WIDTH)
matrices = {"token_embd": (WORDS, WIDTH), "output": (WORDS, WIDTH)}
norms = ["output_norm"]
for layer in range(LAYERS):
    shapes = {"attn_q": square, "attn_k": square, "attn_v": square, "attn_output": square, "ffn_gate": wide, "ffn_up": wide, "ffn_down": wide[::-1]}
    matrices |= {f"blk.{layer}.{name}": shape for name, shape in shapes.items()}
    norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]

random = numpy.random.default_rng(1)
for name, shape in matrices.items():
    weights = random.standard_normal(shape, numpy.float32)
    model.add_tensor(f"{name}.weight", gguf.quantize(weights, EIGHT_BIT), raw_dtype=EIGHT_BIT)
for name in norms:
    model.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))

model.write_header_to_file()
model.write_kv_data_to_file()
model.write_tensors_to_file()
model.close()
