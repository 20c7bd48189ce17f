"""With a mistake in the C engine, no command trains, exports or flashes anything."""

import os
import shutil
import subprocess
import sys

import pytest

from qapla.engine import check
from qapla.resources import checkout_dir
from support.commands import TINY_RECIPE

MISTAKES = {
    "bigram": ("input/embedding.c", "qp_add(dbigram", "qp_copy(dbigram"),
    "head": ("optimisers/adamw.c", "qp_power(beta2, step)", "qp_power(beta1, step)"),
}


@pytest.fixture(scope="module")
def faulty(request, tmp_path_factory):
    """A copy of the project with a wrong gradient or a wrong update, and the tensor to blame."""
    root = tmp_path_factory.mktemp("faulty")
    for part in ("qapla", "firmware", "notebooks"):
        shutil.copytree(checkout_dir() / part, root / part)
    file, right, wrong = MISTAKES[request.param]
    source = root / "firmware/engine" / file
    text = source.read_text("utf-8")
    assert right in text
    source.write_text(text.replace(right, wrong), "utf-8")
    return root, request.param


@pytest.mark.parametrize(
    ("faulty", "command"),
    [("head", "train"), ("head", "export")]
    + [("bigram", command) for command in ("run", "train", "flash --build-only", "sweep")],
    indirect=["faulty"],
    scope="module",
)
def test_the_command_names_the_tensor_and_fails(faulty, command, tmp_path):
    root, tensor = faulty
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    done = subprocess.run(
        [sys.executable, "-m", "qapla", *command.split(), "--recipe", "tiny.toml", "--out", "out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(root)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert f"by more than 1e-04: {tensor} (" in " ".join((done.stderr + done.stdout).split())
    made = {path.suffix for path in tmp_path.rglob("*")}
    assert not made & {".h", ".bin"}


def test_a_pass_is_remembered_for_the_architecture(small_recipe, monkeypatch):
    recipe = small_recipe.replace(symbols=32)
    errors = check.check_c_gradients(recipe)
    assert 0 < max(errors.values()) <= check.TOLERANCE
    monkeypatch.setattr(check, "Engine", lambda *_, **__: pytest.fail("checked again"))
    assert check.check_c_gradients(recipe.replace(learning_rate=0.5, seed=2)) == errors
    with pytest.raises(pytest.fail.Exception):
        check.check_c_gradients(recipe.replace(rotary_base=123.456))
