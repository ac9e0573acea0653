"""A model folder's `settings.json`.

4. Adds `source_form`, and stores tied weights once.
3. Adds models on a pretrained checkpoint.
2. Adds checksums, the tables of diffusion models and a user's code.
1. Its diffusion models all had the square-root schedule.

Formats 2 and 3 lack only keys that have defaults.
"""

from typing import Any

FORMAT = 4


def from_format_1(settings: dict[str, Any]) -> tuple[dict[str, Any], float | None]:
    """The settings, and the anchor that stood apart from them. `recipe` held the family's own settings."""
    settings = {key: value for key, value in settings.items() if value is not None}
    anchor, recipe = settings.pop("anchor", None), dict(settings.pop("recipe", {}))
    if "timesteps" in recipe:
        settings["timestep_function"] = recipe.pop("timesteps")
    return settings | {"family": {"name": settings["family"], **recipe}}, anchor
