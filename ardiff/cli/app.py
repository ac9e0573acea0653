"""The command table."""

import io
import sys

import typer

from ardiff import __version__
from ardiff.cli import bench, data, experiment, export, folder, generate, mbr, publish, score
from ardiff.core.errors import exit_on_user_error

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
_HINT_AT_EXTRAS = {"allow_extra_args": True}  # these commands say where a stray word belongs
app.command(short_help="Make an experiment folder.", context_settings=_HINT_AT_EXTRAS)(experiment.init)
app.command(short_help="Check params.yaml, and say what would run and for how long.")(folder.check)
app.command(short_help="Report on the models that are finished so far.")(folder.preview)
app.command(short_help="Pack one model's job for another host.")(folder.pack)
app.command(short_help="Take a packed job's result back.")(folder.unpack)
app.command(short_help="Bring an experiment folder's code up to date.")(folder.upgrade)
app.command(short_help="Generate text with a trained model.", context_settings=_HINT_AT_EXTRAS)(
    generate.generate
)
app.command(short_help="Export a model, so that a CPU generates sooner.")(export.export)
app.command(short_help="Pick the best of each pool of candidates.")(mbr.mbr)
app.command(short_help="Score outputs against references.")(score.score)
app.add_typer(data.app, name="data")
app.command("import", short_help="Convert one of the authors' checkpoints.")(generate.import_checkpoint)
app.command(short_help="Copy a report, with its settings and runs.")(publish.publish)
app.command(short_help="Join published reports into one.")(publish.join)
app.command(short_help="Load published runs into MLflow.")(publish.load_runs)
app.command(short_help="Check published scores against their outputs.")(publish.rescore)
app.command(short_help="Write one page over all published reports.")(publish.overview)
app.command(short_help="Measure speed beside plain baselines.")(bench.bench)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version."),
) -> None:
    """AR-Diffusion text generation. Start with `ardiff init DIR`, then run `dvc repro` in DIR."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # whatever the locale
    with exit_on_user_error():
        app()
