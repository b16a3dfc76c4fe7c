"""Save a small encoder-decoder as one program that holds all three of its functions.

Run `python -m models.translation.make` from the repository's root, with Paddle 3.
"""

from pathlib import Path

import paddle
from paddle import nn
from paddle.static import InputSpec

VOCABULARY, POSITIONS, HEADS, HEAD_WIDTH = 64, 32, 2, 16
WIDTH = HEADS * HEAD_WIDTH


class Translator(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH, weight_attr=nn.initializer.Normal())
        self.places = nn.Embedding(POSITIONS, WIDTH, weight_attr=nn.initializer.Normal())
        self.encoder = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, dropout=0)
        self.self_attention = nn.MultiHeadAttention(WIDTH, HEADS)
        self.cross_attention = nn.MultiHeadAttention(WIDTH, HEADS)
        self.feed_forward = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
        self.norms = nn.LayerList(nn.LayerNorm(WIDTH) for _ in range(3))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias_attr=paddle.ParamAttr(name="output_bias"))

    def decode(self, tokens, memory, past_keys=None, past_values=None):
        """The scores of the token after `tokens`, and the cache grown by them."""
        x = self.embed(tokens, past_keys)
        keys, values = self.self_attention.compute_kv(x, x)
        if past_keys is not None:
            keys, values = paddle.concat([past_keys, keys], 2), paddle.concat([past_values, values], 2)
        # With one layer, only the last token's state is needed, and it may see all the others: no mask.
        x = x[:, -1:]
        cache = nn.MultiHeadAttention.StaticCache(keys, values)
        x = self.norms[0](x + self.self_attention(x, cache=cache)[0])
        x = self.norms[1](x + self.cross_attention(x, memory, memory))
        x = self.norms[2](x + self.feed_forward(x))
        return self.head(x[:, 0]), keys, values

    def embed(self, tokens, past_keys=None):
        start = 0 if past_keys is None else paddle.shape(past_keys)[2]
        return self.words(tokens) + self.places(start + paddle.arange(paddle.shape(tokens)[1]))

    def forward(self, source, tokens, past_keys, past_values):
        memory = self.encoder(self.embed(source))
        return memory, *self.decode(tokens, memory), *self.decode(tokens, memory, past_keys, past_values)


if __name__ == "__main__":
    paddle.seed(0)
    translator = Translator()
    translator.eval()
    specs = [InputSpec([None, None], "int64", name) for name in ("source", "tokens")]
    specs += [InputSpec([None, HEADS, None, HEAD_WIDTH], name=name) for name in ("past_keys", "past_values")]
    prefix = Path(__file__).parent / "model"
    paddle.jit.save(paddle.jit.to_static(translator, input_spec=specs, full_graph=True), str(prefix))
    prefix.with_suffix(".pdiparams.info").unlink(missing_ok=True)  # a pickle that only training needs
