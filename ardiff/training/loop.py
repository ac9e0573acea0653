"""The training loop: steps, validation, checkpoints and resuming."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from ardiff.core.errors import Paused, UserError
from ardiff.nn.devices import describe
from ardiff.results.provenance import here
from ardiff.training.checkpoint_files import drop_large
from ardiff.training.checkpoints import Checkpoint, first_names, load_checkpoint, save_checkpoint
from ardiff.training.history import History, Point
from ardiff.training.pausing import Pause, SharedPause
from ardiff.training.trainer import Trainer, section
from ardiff.training.validation import Validator

_LOSS_EVERY = 25  # reading the loss makes the host wait for the device


class TrainingLoop:
    """Every process steps; the first also validates, saves and reports."""

    def __init__(
        self, trainer: Trainer, validate: Validator, folder: Path, checkpoint_seconds: float
    ) -> None:
        self.trainer, self.validate, self.folder = trainer, validate, folder
        self.checkpoint_seconds = checkpoint_seconds
        self.history = History()
        self.best_weights: dict[str, Tensor] = {}
        self._losses: list[Tensor] = []

    def run(
        self, report: Callable[[History], None], label: str = "train", pause: Pause | None = None
    ) -> History:
        """Train to the last step, and leave the weights that validated best in `trainer.model`."""
        settings, leads, pause = self.trainer.settings, self.trainer.rank == 0, pause or Pause()
        self._resume()
        if self.history.step < settings.steps:
            processes = f"{self.trainer.processes} × " * (self.trainer.processes > 1)
            precision = f", in {self.trainer.precision}" * (self.trainer.precision != "fp32")
            machine = processes + describe(self.trainer.model.device) + precision
            self.history = self.history.continued(here(machine))
        agreement = pause if self.trainer.processes == 1 else SharedPause(pause, self.trainer.processes)
        saved = time.monotonic()
        began = saved - self.history.seconds
        steps = range(self.history.step, settings.steps)
        shown = {"initial": steps.start, "unit": "step", "mininterval": 2, "disable": not leads}
        with pause.listening(), tqdm(steps, label, settings.steps, **shown) as bar:
            for step in bar:
                self._losses.append(self.trainer.step(step))
                done = step + 1
                validates = done % settings.validation.every == 0 or done == settings.steps
                reads = validates or done % _LOSS_EVERY == 0
                if reads:
                    metrics = {"loss": self._mean_loss(done), "learning_rate": settings.rate_at(step)}
                    self._losses.clear()
                    if leads and validates:
                        metrics |= self._validate(done)
                        bar.write(self._describe(done, metrics))
                    self._note(points=[*self.history.points, Point(step=done, metrics=metrics)])
                    bar.set_postfix(loss=f"{metrics['loss']:.4f}", refresh=False)
                reason = agreement.reason() if done < settings.steps else None
                if reason and not reads:
                    self._mean_loss(done)  # so that a run that has just diverged is not saved
                if leads and (reads or reason):
                    self._note(step=done, seconds=time.monotonic() - began)
                    if validates or reason or time.monotonic() - saved >= self.checkpoint_seconds:
                        self._save()
                        saved = time.monotonic()
                    report(self.history)
                if reason:
                    if self.trainer.processes > 1:  # or torchrun would soon kill the one that saves
                        torch.distributed.barrier()
                    raise Paused(f"{label} is saved at step {done:,} of {settings.steps:,}, as {reason}.")
        if leads:
            self.trainer.load(self.trainer.model, self.best_weights)
            self.best_weights.clear()  # saving the model takes memory too
            print(f"kept the weights of step {self.history.best_step}, which validated best", flush=True)
        return self.history

    def _note(self, **changes: object) -> None:
        self.history = self.history.model_copy(update=changes)

    def _resume(self) -> None:
        found = [load_checkpoint(self.folder) if self.trainer.rank == 0 else None]
        if self.trainer.processes > 1:  # so that the nodes need no shared disk
            torch.distributed.broadcast_object_list(found)
        if checkpoint := found[0]:
            self.history, self.best_weights = checkpoint.history, section(checkpoint.tensors, "best.")
            if self.history.step < self.trainer.settings.steps:
                self.trainer.restore(checkpoint.tensors)
            if "unread_losses" in checkpoint.tensors and self.trainer.rank == 0:
                self._losses = list(checkpoint.tensors["unread_losses"].to(self.trainer.model.device))
            if self.trainer.rank == 0:
                print(f"resuming from step {self.history.step}", flush=True)

    def _mean_loss(self, done: int) -> float:
        """Since the last reading. Stops every process, before anything is saved, if training has diverged."""
        loss = torch.stack(self._losses).mean()
        if self.trainer.processes > 1:
            torch.distributed.all_reduce(loss)
        weights = torch.nn.utils.get_total_norm(
            [weight.detach() for weight in self.trainer.model.parameters()]
        )
        if not math.isfinite(loss + weights):
            raise UserError(
                f"the loss is no longer finite at step {done}. Lower training.learning_rate or set "
                f"training.clip_norm. Any earlier checkpoint is intact in {self.folder}."
            )
        return loss.item()

    def _validate(self, done: int) -> dict[str, float]:
        averaged, metric = self.trainer.up_to_date_average(), self.trainer.settings.validation.metric
        key = f"valid_{'bleu' if metric == 'auto' else metric}"
        scores, samples = self.validate(averaged)
        self._note(samples=samples)
        if scores[key] >= self.history.best().get(key, 0):
            self.best_weights.clear()  # first, so that there are never two copies
            firsts = first_names(weights := self.trainer.learned(averaged))
            copies = {name: weights[name].to("cpu", copy=True) for name in set(firsts.values())}
            self.best_weights = {name: copies[first] for name, first in firsts.items()}
            self._note(best_step=done)
        return scores

    def _describe(self, done: int, metrics: dict[str, float]) -> str:
        rouge = f"ROUGE {metrics['valid_rouge']:.1f}, " if "valid_rouge" in metrics else ""
        return (
            f"step {done}: loss {metrics['loss']:.4f}, validation BLEU {metrics['valid_bleu']:.1f}, "
            f"chrF {metrics['valid_chrf']:.1f}, {rouge}{metrics['valid_empty_rate']:.0f}% empty"
            f" | {self.history.samples[0]['output'][:120]}"
        )

    def _save(self) -> None:
        finished = self.history.step == self.trainer.settings.steps
        # If the present weights are the best, they are stored only once.
        present = self.history.best_step == self.history.step
        best = self.trainer.learned(self.trainer.averaged) if present else self.best_weights
        tensors = {f"best.{name}": t for name, t in best.items()}
        tensors |= {"unread_losses": torch.stack(self._losses)} if self._losses else {}
        save_checkpoint(
            self.folder, Checkpoint(tensors | ({} if finished else self.trainer.state()), self.history)
        )
        if finished:
            drop_large(self.folder, but=1)
