"""The settings of AR-Diffusion and GENIE, and the named sets of them."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ardiff.core.settings import Settings

RECIPES: dict[str, dict[str, Any]] = {
    "paper": {
        "loss": "embeddings",
        "noise_scale": 1.0,
        "self_conditioning": False,
        "neighbour_mixing": False,
        "context": "all",
        "walk": 0.0,
    },
    "fast": {
        "loss": "tokens",
        "noise_scale": 3.0,
        "self_conditioning": False,
        "neighbour_mixing": True,
        "context": "earlier",
        "walk": 0.95,
    },
}
TUNED_EMBEDDING_SIZE = 64  # that `noise_scale` is for, with the loss on tokens
NOISE_TEMPERATURES = {"embeddings": 1.0, "tokens": 0.5}  # by loss, unless decoding is given another


class RecipeOptions(Settings):
    """A recipe fills in the ingredients that are not given. It is then renamed for what they have become,
    so that no result goes by the name of a recipe that it did not follow."""

    recipe: Literal["paper", "fast", "custom"]
    canvas: Literal["full", "fitted"] = "full"  # the paper's N positions, or as many as the source needs
    tied_output: bool = True  # tokens are read out with the embeddings, not with a table of their own
    loss: Literal["embeddings", "tokens"]  # their squared error (eq. 8), or their cross-entropy
    noise_scale: float = Field(ge=0.1, le=100)  # F: the signal-to-noise ratio is divided by F²
    self_conditioning: bool
    neighbour_mixing: bool
    context: Literal["all", "earlier"]  # a position reads every state, or the others that settle no later
    walk: float = Field(ge=0, lt=1)  # the least share of the levels in which positions arrive one by one

    @model_validator(mode="before")
    @classmethod
    def _follow_the_recipe(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        asked = given.get("recipe", "paper")
        filled = RECIPES.get(str(asked), RECIPES["paper"]) | given
        if asked not in (*RECIPES, "custom"):
            return filled  # to be refused
        if filled["loss"] == "tokens" and given.get("tied_output") is False:
            raise ValueError("loss: tokens reads them out with their embeddings. Remove tied_output.")
        if filled["loss"] == "embeddings" and filled["context"] == "earlier":
            raise ValueError("context: earlier needs loss: tokens. Set that, or context: all.")
        followed = (name for name, ingredients in RECIPES.items() if filled | ingredients == filled)
        return filled | {"recipe": next(followed, "custom")}
