"""The recipe for soil. firmware/data/node/presets.c is written from it."""

from qapla.model.presets import QUICK

SOIL = QUICK.replace(
    name="soil",
    head="laplace",
    features=24,
    outputs=8,
    width=16,
    heads=1,
    feed_forward=32,
    context=8,
    bigram_rows=0,
    batch=24,
    steps=600,
    frames_a_step=24,
    learning_rate=0.0015,
    muon_rate=0.01,
    weight_decay=2.0,
    order="windows",
    evaluations=1,  # a few weeks of weather would choose among models by luck
)
