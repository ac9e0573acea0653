"""A grid's model is planned before its best point is known, so it is planned once for each point."""

from collections import defaultdict

from ardiff.decoding.job import PoolJob
from ardiff.pipeline.checks import refuse
from ardiff.pipeline.pool_plan import PoolPlan
from ardiff.pipeline.resolved_models import Roster
from ardiff.results.grids import Grid, GridPoint, Trial


class GridPlan:
    def __init__(self, roster: Roster) -> None:
        self._roster, self._points = roster, roster.variants.points
        most = max(map(len, self._points.values()), default=1)
        self._views = [PoolPlan(roster.at(index)) for index in range(most)]
        self.usual = self._views[0]  # it holds for every model without a grid
        self.validations: dict[str, dict[str, PoolJob]] = defaultdict(dict)  # by trial and point
        self.grids = {name: self._grid(name) for name in self._points if not roster.entries[name].repeats}
        self.grids |= {name: self.grids[roster.entries[name].repeats or name] for name in self._points}

    def views(self, model: str) -> dict[str | None, PoolPlan]:
        """By the name of each point, or under None for a model without a grid."""
        points = zip(self._points.get(model, ()), self._views, strict=False)
        return {point.name: view for point, view in points} or {None: self.usual}

    def comparisons(self) -> dict[str, list[str]]:
        """With the rows of every point, since a point's sampler and steps are part of their names."""
        found = {}
        for name, rows in self.usual.comparisons.items():
            models = [row.partition("/")[0] for row in rows]
            every = dict.fromkeys(row for view in self._views for row in view.comparisons[name])
            found[name] = sorted(every, key=lambda row: models.index(row.partition("/")[0]))
        return found

    def _grid(self, model: str) -> Grid:
        points = []
        keys = [key for key in self._points[model][0].settings if key.startswith("decoding.")]
        asked, used = defaultdict(set), defaultdict(set)  # the values of each of those keys
        for point, view in zip(self._points[model], self._views, strict=False):
            pool = view.validation(model, point)
            for key in keys:
                asked[key].add(repr(point.settings[key]))
                if (name := key.removeprefix("decoding.")) in pool.request.settings:
                    used[key].add(repr(pool.request.settings[name]))
            for trial in point.trials.values():
                self.usual.add_trial(trial, pool)
                self.validations[trial][point.name] = pool
            points.append(
                GridPoint(
                    name=point.name,
                    settings=point.settings,
                    sampler=pool.request.sampler.name,
                    steps=pool.request.steps,
                    k=pool.k,
                    trials=[Trial(model=trial, seed=seed) for seed, trial in point.trials.items()],
                )
            )
        for key in (key for key in keys if len(used[key]) < len(asked[key])):
            refuse(
                f"{self._roster.variants.key(model)}.grid.{key}",
                f"the experiment that validates {model} sets this itself. Remove it there or here."
                if used[key]
                else f"the sampler {points[0].sampler}, which validates {model}, has no such setting. "
                "Remove it, or name a sampler that has it first in the model's first experiment.",
            )
        return Grid(points=points)
