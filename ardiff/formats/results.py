"""`results.json`. Formats 2 to 4 lack only keys that have defaults."""

from typing import Any

FORMAT = 5

# Format 1 knew five families, and left unsaid what each implied: its label, and the network keys it ignored.
_FORMAT_1_FAMILIES = {
    "ardiff": ("AR-Diffusion", ()),
    "genie": ("GENIE", ()),
    "ardiff-plus": ("ardiff-plus", ("embedding_size",)),
    "transformer": ("Transformer", ("embedding_size", "timesteps")),
    "cmlm": ("CMLM", ("embedding_size", "timesteps")),
}
_FORMAT_1_SAMPLERS = {"skip": "skipping", "ddim": "DDIM", "diverse-beam": "diverse beam"}


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    for model in content["models"].values():
        model["label"], unused = _FORMAT_1_FAMILIES[model["family"]]
        model["network"] = {key: value for key, value in model["network"].items() if key not in unused}
        recipe = model.pop("recipe", None) or {}
        model["options"] = {key: value for key, value in recipe.items() if key != "timesteps"}
        if model["family"] in ("ardiff", "genie"):
            model["options"]["canvas"] = "full"
        if "timesteps" not in unused:
            anchor = model["anchor"]
            model["noise_schedule"] = {"name": "sqrt"}
            model["timestep_function"] = (
                {"name": "left-to-right", "anchor": anchor} if anchor else {"name": "uniform"}
            )
    for result in content["results"]:
        result["sampler_label"] = _FORMAT_1_SAMPLERS.get(result["sampler"], result["sampler"])
    return content | {"format": FORMAT}
