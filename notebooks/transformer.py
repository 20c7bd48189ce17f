"""A whole transformer in one file. It learns Klingon from random weights, and then writes some.

    python transformer.py

The notebooks beside this file derive every line. A gradient has its value's name with `d` in
front, and its value's shape. Sizes: B windows of T positions, D channels, H heads, V symbols.
"""

import numpy as np

from qapla.course import load_corpus

BLOCKS, WIDTH, HEADS, FEED_FORWARD = 1, 32, 2, 64
BATCH, CONTEXT, STEPS, RATE = 16, 16, 5000, 0.015

# ---- The layers. Each backward function turns the output's gradient into the inputs' ----


def embedding_forward(table, index):  # [V, D], [B, T] -> [B, T, D]
    return table[index]


def embedding_backward(dx, index, rows):
    dtable = np.zeros((rows, dx.shape[-1]), dx.dtype)
    np.add.at(dtable, index, dx)  # a row that was read twice gets both gradients
    return dtable


def linear_forward(x, w, b=0):  # [B, T, inputs], [inputs, outputs] -> [B, T, outputs]
    return x @ w + b


def linear_backward(dy, x, w):
    x_rows, dy_rows = x.reshape(-1, len(w)), dy.reshape(-1, w.shape[1])
    return dy @ w.T, x_rows.T @ dy_rows, dy_rows.sum(axis=0)  # dx, dw, db


def relu_forward(x):
    return np.maximum(x, 0)


def relu_backward(dy, y):
    return dy * (y > 0)


def rms_norm_forward(x):
    rstd = ((x * x).mean(axis=-1, keepdims=True) + 1e-5) ** -0.5
    return x * rstd, rstd


def rms_norm_backward(dy, y, rstd):
    return rstd * (dy - y * (dy * y).mean(axis=-1, keepdims=True))


def softmax_forward(scores):
    e = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def softmax_backward(dp, p):
    return p * (dp - (dp * p).sum(axis=-1, keepdims=True))


def split_heads(x, heads):  # [B, T, D] -> [B, H, T, D / H]
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def merge_heads(x):  # and back
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def attention_forward(q, k, v, heads):
    q, k, v = (split_heads(x, heads) for x in (q, k, v))
    scores = q @ k.mT * q.shape[-1] ** -0.5
    visible = np.tri(scores.shape[-1], dtype=bool)  # no position sees a later one
    p = softmax_forward(np.where(visible, scores, -np.inf))
    return merge_heads(p @ v), p


def attention_backward(dy, q, k, v, p):
    dy, q, k, v = (split_heads(x, p.shape[1]) for x in (dy, q, k, v))
    dscores = softmax_backward(dy @ v.mT, p) * q.shape[-1] ** -0.5
    return merge_heads(dscores @ k), merge_heads(dscores.mT @ q), merge_heads(p.mT @ dy)


def logits_forward(x, table):  # [B, T, D], [V, D] -> [B, T, V]
    return x @ table.T


def logits_backward(dlogits, x, table):
    return dlogits @ table, dlogits.reshape(-1, len(table)).T @ x.reshape(-1, x.shape[-1])


def cross_entropy_forward(logits, targets):  # [B, T, V], [B, T] -> a loss for each position
    shifted = logits - logits.max(axis=-1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return -np.take_along_axis(log_p, targets[..., None], axis=-1)[..., 0], np.exp(log_p)


def cross_entropy_backward(p, targets):  # of the mean loss
    one_hot = np.eye(p.shape[-1], dtype=p.dtype)[targets]
    return (p - one_hot) / targets.size


# ---- The network. `w` holds the weights by name, and `dw` their gradients ----


def block_forward(x, w, block):
    a1, rstd1 = rms_norm_forward(x)
    q, k, v = (linear_forward(a1, w[block + name]) for name in ("wq", "wk", "wv"))
    mixed, p = attention_forward(q, k, v, HEADS)
    x = x + linear_forward(mixed, w[block + "wo"])

    a2, rstd2 = rms_norm_forward(x)
    h = relu_forward(linear_forward(a2, w[block + "w_up"], w[block + "b_up"]))
    x = x + linear_forward(h, w[block + "w_down"], w[block + "b_down"])
    return x, (a1, rstd1, q, k, v, p, mixed, a2, rstd2, h)


def block_backward(dx, saved, w, dw, block):
    a1, rstd1, q, k, v, p, mixed, a2, rstd2, h = saved
    dh, dw[block + "w_down"], dw[block + "b_down"] = linear_backward(dx, h, w[block + "w_down"])
    dup = relu_backward(dh, h)
    da2, dw[block + "w_up"], dw[block + "b_up"] = linear_backward(dup, a2, w[block + "w_up"])
    dx = dx + rms_norm_backward(da2, a2, rstd2)  # x was used twice, so its gradients add

    dmixed, dw[block + "wo"], _ = linear_backward(dx, mixed, w[block + "wo"])
    dq, dk, dv = attention_backward(dmixed, q, k, v, p)
    da_q, dw[block + "wq"], _ = linear_backward(dq, a1, w[block + "wq"])
    da_k, dw[block + "wk"], _ = linear_backward(dk, a1, w[block + "wk"])
    da_v, dw[block + "wv"], _ = linear_backward(dv, a1, w[block + "wv"])
    return dx + rms_norm_backward(da_q + da_k + da_v, a1, rstd1)


def network_forward(inputs, w):  # symbols [B, T] -> logits [B, T, V] for the next symbol
    x = embedding_forward(w["embedding"], inputs) + w["position"][: inputs.shape[1]]
    blocks = []
    for i in range(BLOCKS):
        x, saved = block_forward(x, w, f"block{i}.")
        blocks.append(saved)
    a, rstd = rms_norm_forward(x)
    return logits_forward(a, w["head"]), (blocks, a, rstd)


def loss_and_gradients(inputs, targets, w):
    logits, (blocks, a, rstd) = network_forward(inputs, w)
    losses, p = cross_entropy_forward(logits, targets)

    dw = {}
    da, dw["head"] = logits_backward(cross_entropy_backward(p, targets), a, w["head"])
    dx = rms_norm_backward(da, a, rstd)
    for i in reversed(range(BLOCKS)):
        dx = block_backward(dx, blocks[i], w, dw, f"block{i}.")
    dw["position"] = dx.sum(axis=0)
    dw["embedding"] = embedding_backward(dx, inputs, len(w["embedding"]))
    return losses.mean(), dw


# ---- Learning, and writing ----


def initial_weights(symbols, rng):
    D, F = WIDTH, FEED_FORWARD
    shapes = {"embedding": (symbols, D), "position": (CONTEXT, D), "head": (symbols, D)}
    block = {"wq": (D, D), "wk": (D, D), "wv": (D, D), "wo": (D, D)}
    block |= {"w_up": (D, F), "b_up": (F,), "w_down": (F, D), "b_down": (D,)}
    shapes |= {f"block{i}.{name}": block[name] for i in range(BLOCKS) for name in block}
    return {name: 0.05 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def adam_update(w, m, v, g, rate, beta1, beta2, step):
    m += (1 - beta1) * (g - m)  # running means of the gradient
    v += (1 - beta2) * (g * g - v)  # and of its square
    w -= rate * m / (1 - beta1**step) / np.sqrt(v / (1 - beta2**step) + 1e-16)


def train(w, text, steps, rng):
    """Changes `w` in place, and yields each step's loss."""
    m, v = ({name: np.zeros_like(w[name]) for name in w} for _ in range(2))
    for step in range(1, steps + 1):
        starts = rng.integers(len(text) - CONTEXT, size=(BATCH, 1))
        windows = text[starts + np.arange(CONTEXT + 1)]
        loss, dw = loss_and_gradients(windows[:, :-1], windows[:, 1:], w)
        rate = RATE * min(1, (steps - step + 1) / (0.7 * steps))
        for name in w:
            adam_update(w[name], m[name], v[name], dw[name], rate, 0.9, 0.99, step)
        yield loss


def write_line(w, alphabet, rng, temperature=0.7):
    line = [0]  # symbol 0 is the newline, which comes before a line and ends it
    while len(line) == 1 or (line[-1] != 0 and len(line) < 70):
        logits = network_forward(np.array([line[-CONTEXT:]]), w)[0][0, -1]
        p = softmax_forward(logits / temperature)
        line.append(rng.choice(len(p), p=p))
    return alphabet.decode(line).strip()


def main(steps=STEPS):
    klingon, rng = load_corpus(), np.random.default_rng(1701)
    w = initial_weights(len(klingon.alphabet), rng)
    print(f"{'untrained':<24}{write_line(w, klingon.alphabet, rng)}")
    losses = []
    for step, loss in enumerate(train(w, klingon.alphabet.encode(klingon.train), steps, rng), 1):
        losses.append(loss)
        if step in (steps // 50, steps // 10, steps // 2, steps):
            sample = write_line(w, klingon.alphabet, rng)
            print(f"step {step:>5}  loss {np.mean(losses[-10:]):.2f}   {sample}")
    print("", *(write_line(w, klingon.alphabet, rng) for _ in range(6)), sep="\n")
    return w


if __name__ == "__main__":
    main()
