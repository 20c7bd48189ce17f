import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import qapla as api
from qapla.model.recipe import Recipe
from support.commands import qapla, refusal


def test_the_file_holds_each_tensor_by_name_with_the_recipe_and_alphabet(trained, workspace):
    result = qapla("save", trained.path, "m.safetensors", "--json").json
    assert result == {"file": str(workspace / "m.safetensors")}
    tensors, listed = load_file("m.safetensors"), trained.manifest["tensors"]
    assert {name: list(t.shape) for name, t in tensors.items()} == {
        name: t["shape"] for name, t in listed.items()
    }
    assert np.array_equal(np.concatenate([tensors[n].ravel() for n in listed]), trained.weights)
    said = safe_open("m.safetensors", "numpy").metadata()
    assert json.loads(said["recipe"]) == trained.manifest["recipe"]
    assert tuple(said["alphabet"]) == trained.examples.alphabet.characters


def test_it_replaces_only_a_model_that_it_saved_and_only_when_asked(tiny, trained, copied):
    file = api.save(trained, copied / "m.safetensors")
    assert api.save(trained, file) == file
    other = api.train(tiny, seed=2, out=copied, overwrite=True)
    assert "--overwrite" in refusal("save", other.path, file)
    qapla("save", other.path, file, "--overwrite")

    tuned = {name: tensor + 1 for name, tensor in load_file(file).items()}
    save_file(tuned, "tuned.safetensors", safe_open(file, "numpy").metadata())
    Path("notes.safetensors").write_text("mine")
    for name in ("tuned.safetensors", "notes.safetensors"):
        assert "not as qapla saved it" in refusal("save", other.path, name, "--overwrite")
    assert ".safetensors" in refusal("save", other.path, "model.pt")


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [{}, {"norm": "layer", "positions": "learned", "biases": True, "tied_head": True, "blocks": 2}],
)
def test_pytorch_loads_it_and_gets_our_loss(changes, tiny):
    peer = pytest.importorskip("qapla.bench.peer", reason="needs the `bench` extra")
    import safetensors.torch
    import torch

    run = api.train(tiny, set=changes, steps=200)
    file = api.save(run, "m.safetensors")
    said = safe_open(file, "pt").metadata()
    model = peer._Model(Recipe.from_dict(json.loads(said["recipe"])))
    model.weights = safetensors.torch.load_file(file)

    # Windows advance by half a context, and each scores what those before it did not reach.
    symbols = torch.tensor([said["alphabet"].index(c) for c in "\n" + run.examples.validation])
    context, losses = model.recipe.context, []
    for start in range(0, len(symbols) - 1, context // 2):
        window = symbols[start : start + context + 1]
        inputs = torch.nn.functional.pad(window[:-1], (0, context + 1 - len(window)))
        logits = model.logits(inputs[None])[0, : len(window) - 1]
        nats = torch.nn.functional.cross_entropy(logits, window[1:], reduction="none")
        losses += nats[len(losses) - start :].tolist()
    assert len(losses) == len(run.examples.validation)
    assert np.mean(losses) / np.log(2) == pytest.approx(run.manifest["val_bpc"], abs=1e-5)
