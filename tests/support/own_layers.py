"""Layers and an optimiser as a user would write them."""

import numpy as np


class Swish:
    """The manual's example."""

    def weights(self, recipe, rng):
        return {"beta": np.ones(recipe.feed_forward)}

    def forward(self, x, w):
        s = 1 / (1 + np.exp(-w["beta"] * x))
        return x * s, (x, s)

    def backward(self, dy, saved, w):
        x, s = saved
        du = dy * x * s * (1 - s)
        return dy * s + du * w["beta"], {"beta": (du * x).sum(axis=(0, 1))}


class Mixer:
    """In attention's place: a learned sum over the positions so far, times one number."""

    def weights(self, recipe, rng):
        return {"mix": rng.normal(0, 0.1, (recipe.context, recipe.context)), "gain": 0.5}

    def forward(self, x, w):
        mix = np.tril(w["mix"])[: x.shape[1], : x.shape[1]]
        return w["gain"] * mix @ x, (x, mix)

    def backward(self, dy, saved, w):
        x, mix = saved
        dmix = np.tril((dy @ x.mT).sum(axis=0))
        return w["gain"] * mix.T @ dy, {"mix": w["gain"] * dmix, "gain": np.sum(dmix * mix)}


class Bilinear:
    """In the feed-forward layer's place. It works in place, as users' code may."""

    def weights(self, recipe, rng):
        return {"w": rng.normal(0, 0.1, (recipe.width, recipe.width))}

    def forward(self, x, w):
        saved = x.copy(), x @ w["w"]
        x *= saved[1]
        return x, saved

    def backward(self, dy, saved, w):
        x, u = saved
        du = dy * x
        dy *= u
        return dy + du @ w["w"].T, {"w": np.einsum("bti,bto->io", x, du)}


class Step:
    """A threshold, with the straight-through estimator."""

    surrogate = True

    def forward(self, x, w):
        return (x > 0) * 1.0, x

    def backward(self, dy, x, w):
        return dy * (np.abs(x) < 1), {}


class Signum:
    """An optimiser with a hyperparameter and state."""

    def __init__(self, beta):
        self.beta, self.m = beta, {}

    def __call__(self, weights, gradients, step, rate):
        for name, g in gradients.items():
            self.m[name] = self.beta * self.m.get(name, 0) + (1 - self.beta) * g
            weights[name] -= rate * np.sign(self.m[name])


def sign_descent(weights, gradients, step, rate):
    for name, g in gradients.items():
        weights[name] = weights[name] - rate * np.sign(g)
