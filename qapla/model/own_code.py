"""What a user brings to a run in numpy alone, and what its manifest records of that."""

from dataclasses import dataclass
from typing import Any

from qapla.errors import QaplaError
from qapla.model.fingerprint import Survey
from qapla.model.own_layers import is_surrogate, layer_shapes
from qapla.model.recipe import Recipe
from qapla.model.training import Hook
from qapla.model.update import OwnUpdate


@dataclass(frozen=True)
class OwnCode:
    """The layers are the recipe's."""

    recipe: Recipe
    optimiser: OwnUpdate | None = None
    on_step: Hook | None = None

    def __post_init__(self) -> None:
        for keyword, function in {"optimiser": self.optimiser, "on_step": self.on_step}.items():
            if isinstance(function, type):
                raise QaplaError(f"`{keyword}` is a class. Pass {function.__name__}() instead.")
            if function is not None and not callable(function):
                raise QaplaError(
                    f"`{keyword}` must be a function, or an object that can be called."
                )

    @property
    def names(self) -> list[str]:
        parts = (*self.recipe.layers.values(), self.optimiser)
        return [_name(part) for part in parts if part is not None]

    @property
    def surrogates(self) -> list[str]:
        return [place for place, layer in self.recipe.layers.items() if is_surrogate(layer)]

    def survey(self) -> Survey:
        """Of the code as it is now. The hook counts only if it could steer the rest."""
        roots = tuple(sorted(self.recipe.layers.items())), self.optimiser
        survey = Survey(*roots)
        is_steered = self.on_step is not None and Survey(self.on_step).can_change(survey)
        return Survey(*roots, self.on_step) if is_steered else survey

    def record(self, fingerprint: str | None) -> dict[str, Any]:
        """The manifest's `numpy_only`. Release f34b38e allows no new key inside `layers`."""
        return {
            "layers": layer_shapes(self.recipe),
            "optimiser": None if self.optimiser is None else _name(self.optimiser),
            "surrogates": self.surrogates,
            "fingerprint": fingerprint if self.names else None,
        }


def _name(thing: object) -> str:
    thing = getattr(thing, "func", thing)  # of a partial
    return str(getattr(thing, "__name__", type(thing).__name__))
