"""Save a trained DistilBERT as a Paddle model, with sentences to test it on.

python -m benchmarks.make_transformer FOLDER

It needs huggingface_hub, safetensors and tokenizers<1. The weights are those of
distilbert-base-uncased-finetuned-sst-2-english (Apache-2.0). The sentences are from Python's documentation.
"""

import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import paddle
from huggingface_hub import hf_hub_download
from paddle import nn
from safetensors.numpy import load_file
from tokenizers import BertWordPieceTokenizer

REPOSITORY = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LENGTH, SAMPLES = 128, 200
# Paddle's names, and those in the checkpoint.
_NAMES = {
    "words": "distilbert.embeddings.word_embeddings",
    "positions": "distilbert.embeddings.position_embeddings",
    "first_norm": "distilbert.embeddings.LayerNorm",
    "encoder.layers": "distilbert.transformer.layer",
    "self_attn": "attention",
    "_proj": "_lin",
    "linear": "ffn.lin",
    "norm1": "sa_layer_norm",
    "norm2": "output_layer_norm",
}


class Classifier(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(30522, 768), nn.Embedding(512, 768)
        self.first_norm = nn.LayerNorm(768, 1e-12)
        layer = nn.TransformerEncoderLayer(768, 12, 3072, 0, "gelu", layer_norm_eps=1e-12)
        self.encoder = nn.TransformerEncoder(layer, 6)
        self.pre_classifier, self.classifier = nn.Linear(768, 768), nn.Linear(768, 2)

    def forward(self, ids: paddle.Tensor) -> paddle.Tensor:
        x = self.first_norm(self.words(ids) + self.positions(paddle.arange(paddle.shape(ids)[1])))
        x = self.encoder(x, (ids == 0).astype("float32")[:, None, None] * -1e4)
        return self.classifier(nn.functional.relu(self.pre_classifier(x[:, 0])))


def main(folder: Path) -> None:
    model, weights = Classifier(), load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    for name, parameter in model.state_dict().items():
        array = weights[re.sub("|".join(_NAMES), lambda found: _NAMES[found[0]], name)]
        parameter.set_value(array if name.startswith(("words", "positions")) else array.T.copy())
    model.eval()
    paddle.jit.save(
        model, str(folder / "model" / "model"), [paddle.static.InputSpec([None, None], "int64", "ids")]
    )
    tokenizer = BertWordPieceTokenizer(hf_hub_download(REPOSITORY, "vocab.txt"))
    tokenizer.enable_padding(length=LENGTH)
    tokenizer.enable_truncation(LENGTH)
    sentences = sorted({*re.findall(r"[A-Z][a-z ,]{40,300}\.", " ".join(" ".join(topics.values()).split()))})
    (folder / "test").mkdir(exist_ok=True)
    for number, sentence in enumerate(sentences[:SAMPLES]):
        np.savez(folder / "test" / f"{number}.npz", ids=np.array([tokenizer.encode(sentence).ids]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
