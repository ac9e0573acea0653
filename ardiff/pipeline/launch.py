"""Running a stage in several processes, through torchrun."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import psutil
import torch
from torch import distributed

from ardiff.core.errors import Paused, UserError
from ardiff.pipeline.runtime import BEGAN, Runtime

_SECONDS_TO_SAVE = 600  # torchrun would kill its workers after 30


def is_worker() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    return (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])) if is_worker() else (0, 1)


def launch(module: str, name: str, runtime: Runtime) -> None:
    """Run `python -m module name` in the runtime's processes on this node, and wait for them."""
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    meeting = ["--standalone", "--local-addr=127.0.0.1"]
    if runtime.nodes > 1:
        assert runtime.rendezvous is not None
        host, port = runtime.rendezvous.split(":")
        node = os.environ.get("NODE_RANK", "0")
        meeting = [
            f"--nnodes={runtime.nodes}",
            f"--node-rank={node}",
            f"--master-addr={host}",
            f"--master-port={port}",
        ]
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, torch.get_num_threads() // runtime.processes)))
    os.environ.setdefault("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", str(_SECONDS_TO_SAVE))
    try:
        run.run(run.parse_args([*meeting, f"--nproc-per-node={runtime.processes}", "-m", module, name]))
    except ChildFailedError as error:
        if error.get_first_failure()[1].exitcode == Paused.EXIT_STATUS:
            raise Paused("every process has stopped.") from None
        raise UserError(f"a process of {module} stopped; its message is above.") from None
    except SignalException:
        # torchrun has passed the signal on. A second one makes it stop waiting, while they still save.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        psutil.wait_procs(psutil.Process().children(), _SECONDS_TO_SAVE)
        raise Paused("every process has stopped, as it was asked to.") from None


def command_began() -> float:
    """When the user's command started, in seconds since the epoch: `dvc repro`, if that runs this stage."""
    if BEGAN in os.environ:
        return float(os.environ[BEGAN])
    for process in psutil.Process().parents() if "DVC_ROOT" in os.environ else ():
        with suppress(psutil.Error):
            if any(Path(word).stem == "dvc" for word in process.cmdline()[:3]):
                return process.create_time()
    return psutil.Process().create_time()


def end_with_launcher() -> None:
    """torchrun's workers have their own sessions, so they would outlive a `kill -9` of the pipeline."""
    launcher = psutil.Process().ppid()

    def watch() -> None:
        while psutil.Process().ppid() == launcher:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the other training processes, if there are any."""
    if not is_worker():
        yield
        return
    end_with_launcher()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # The others wait while the first validates.
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2))
    yield
    distributed.destroy_process_group()
