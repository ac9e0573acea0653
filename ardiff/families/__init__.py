"""The kinds of model, one to a file. `ardiff.models.model` has the interface."""
