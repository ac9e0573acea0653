"""`generate --watch`, in a pipe and on a pseudo-terminal."""

import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import torch
from rich.cells import cell_len
from typer.testing import CliRunner

import ardiff
import tiny
from ardiff.cli.app import app
from ardiff.cli.watch import watching
from ardiff.models.storage import save_model
from ardiff.reporting.layout.shading import shaded
from ardiff.results.frames import frames

STATES = frames([0, 1, 2], [[" 犬犬犬", " y", " z"], [" [b]dog", " y", ""], [" [b]dog", " 走る", "."]])
ESCAPES = "\x1b]0;title\x07 \x9b2J [red]x"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    save_model(folder := tmp_path_factory.mktemp("model"), *tiny.with_tokenizer("genie"))
    return folder


def generate(model, *flags):
    arguments = ["generate", str(model), "--steps", "3", "--k", "3", *flags]
    return CliRunner().invoke(app, arguments, f"ein Hund\n\n{ESCAPES}\n", catch_exceptions=False)


def test_a_pipe_gets_plain_lines_at_once_and_the_same_answers(model, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delattr(time, "sleep")
    watched = generate(model, "--watch")
    assert watched.stdout == generate(model).stdout
    (states,) = ardiff.load(model, "cpu").trajectories(["ein Hund"], 3, 3)
    lines = ["source: ein Hund", *(f"step {step} of 3: {states[step].text}" for step in range(4))]
    assert watched.stderr.split("\n")[:5] == lines and not re.search("[\x1b\x07\x9b]", watched.stderr)


def test_a_file_gets_the_same_answers_and_a_pool_is_refused(model, tmp_path):
    assert generate(model, "--watch", "--output", str(tmp_path / "out.txt")).stdout == ""
    assert (tmp_path / "out.txt").read_text("utf-8") == generate(model).stdout
    with pytest.raises(ardiff.UserError, match="--pool picks no winner"):
        generate(model, "--watch", "--pool")


def test_a_position_keeps_the_room_that_it_will_need():
    lines = ["".join("".join(token[:3]) for token in line) for line in shaded(STATES)]
    assert lines == ["犬犬犬 y    z", "[b]dog y    ", "[b]dog 走る."]


@pytest.fixture
def terminal(monkeypatch):
    """A function that plays frames, and returns what the terminal received and the pauses."""
    pty = pytest.importorskip("pty")
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)

    def read(screen):
        received = b""
        with suppress(OSError):  # the other end has closed
            while chunk := os.read(screen, 4096):
                received += chunk
        os.close(screen)
        return received.decode()

    def play(states=STATES, source="ein Hund", pause=None, **environment):
        (screen, device), pauses = pty.openpty(), []
        with ThreadPoolExecutor() as reader, monkeypatch.context() as patch:
            received = reader.submit(read, screen)
            for name, value in ({"TERM": "xterm", "COLUMNS": "80"} | environment).items():
                patch.setenv(name, value)
            patch.setattr(time, "sleep", pause or pauses.append)
            with os.fdopen(device, "w", encoding="utf-8") as stream, suppress(KeyboardInterrupt):
                patch.setattr(sys, "stderr", stream)
                assert list(watching([source], [states], False)) == [states[-1].text]
        return received.result(), pauses

    return play


def test_a_terminal_gets_shaded_tokens_and_users_text_as_text(terminal):
    shown, _ = terminal(source=ESCAPES)
    assert shown.index("\x1b[2m犬犬犬") < shown.index("\x1b[33my") < shown.index("\x1b[1;36m[b]dog")
    assert "[red]x" in shown and not re.search("\x1b]|[\x07\x9b]", shown)


def test_shades_differ_without_colour_and_a_dumb_terminal_gets_lines(terminal):
    shown, _ = terminal(NO_COLOR="1")
    assert "\x1b[2m犬犬犬\x1b[0m y " in shown and "\x1b[1m[b]dog" in shown
    assert not re.search(r"\x1b\[[\d;]*3\dm", shown)
    shown, pauses = terminal(TERM="dumb")
    assert shown.endswith("step 2 of 2: [b]dog 走る.\r\n") and "\x1b" not in shown and not pauses


def test_a_narrow_terminal_wraps_the_text_itself(terminal):
    """A line that the terminal wrapped would not be erased by the next frame."""
    shown, _ = terminal(source="犬" * 40, COLUMNS="9")
    lines = re.split("[\r\n]", re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown))
    assert max(map(cell_len, lines)) <= 9 and "走る." in lines


@pytest.mark.parametrize("count", [3, 21, 101])
def test_a_text_takes_a_few_seconds_whatever_its_steps(terminal, count):
    _, pauses = terminal(frames(range(count), [[" a"]] * count))
    assert len(pauses) == count and 2 < sum(pauses) < 7


def test_ctrl_c_gives_the_cursor_back(terminal):
    def interrupt(seconds):
        raise KeyboardInterrupt

    shown, _ = terminal(pause=interrupt)
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l") and "step 1" not in shown
