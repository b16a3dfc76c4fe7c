"""Split the translator into three functions, merge its two decoders, and decode in ONNX Runtime.

Run `python -m models.translation.deploy FOLDER` from the repository's root. It needs no Paddle.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

import paddle2onnx_py

MODEL = Path(__file__).parent / "model.json"
START = 0  # the token that decoding begins with

FETCH = [f"fetch_name_{number}" for number in range(7)]  # what Paddle calls the outputs
MEMORY, FIRST, NEXT = FETCH[0], FETCH[1:4], FETCH[4:7]
FUNCTIONS = {
    "encode_source": (["source"], [MEMORY]),
    "decode_first": (["tokens", MEMORY], FIRST),
    "decode_next": (["tokens", MEMORY, "past_keys", "past_values"], NEXT),
}
# `merge` matches outputs by name, so both decoders get the same ones.
RENAME = {MEMORY: "memory", **dict(zip(FIRST + NEXT, 2 * ["logits", "keys", "values"], strict=True))}


def export(folder, **options):
    paddle2onnx_py.split(MODEL, FUNCTIONS, folder, rename=RENAME, **options)
    decoders = folder / "decode_first.onnx", folder / "decode_next.onnx"
    paddle2onnx_py.merge(*decoders, folder / "decoder.onnx", strict=True)


def translate(folder, source, length):
    """Decode `length` tokens greedily for each row of `source`."""
    encoder = onnxruntime.InferenceSession(folder / "encode_source.onnx")
    decoder = onnxruntime.InferenceSession(folder / "decoder.onnx")
    (memory,) = encoder.run(None, {"source": source})
    keys = values = np.zeros((len(source), 2, 0, 16), "float32")  # an empty cache: 2 heads of width 16
    tokens = [np.full((len(source), 1), START, "int64")]
    for step in range(length):
        feed = {"tokens": tokens[-1], "memory": memory, "past_keys": keys, "past_values": values}
        logits, keys, values = decoder.run(None, {**feed, "use_cache_branch": np.array([step > 0])})
        tokens.append(logits.argmax(1)[:, None])
    return np.hstack(tokens[1:])


if __name__ == "__main__":
    export(Path(sys.argv[1]))
    print(translate(Path(sys.argv[1]), np.array([[5, 9, 23], [41, 2, 17]]), 10))
