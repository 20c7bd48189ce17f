"""The recipes for machines. The node has them built in, so that a sketch needs no export."""

from qapla.model.presets import QUICK

CHANNELS = 16  # at most, of signals

VIBRATION = QUICK.replace(
    name="vibration",
    head="gaussian",
    width=16,
    heads=1,
    feed_forward=32,
    bigram_rows=0,
    batch=8,
    steps=400,
    frames_a_step=2,
    learning_rate=0.005,
    muon_rate=0.02,
    weight_decay=1.0,
    order="windows",
    evaluations=1,  # the held-out frames set the network's vote, so they must not also choose it
)

SIGNALS = VIBRATION.replace(name="signals", task="signals", features=CHANNELS, outputs=2 * CHANNELS)
