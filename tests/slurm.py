"""A real Slurm on this one machine, from Debian's slurm-wlm and munge. It keeps all its files in one folder.

python tests/slurm.py    # prints what to export, and runs until Ctrl-C
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from folders import free_port, wait_for

PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
MISSING = [name for name in ("munged", "slurmctld", "slurmd", "sbatch") if not shutil.which(name, path=PATH)]
_CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 Port={ports[0]} CPUs=2
NodeName=second NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2
PartitionName=short Nodes=ALL Default=YES State=UP
"""


@contextmanager
def cluster():
    """Yields the variables under which Slurm's commands use it. Its two nodes are both this machine."""
    with ExitStack() as stack:
        home = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm"))
        )  # a socket's path is short
        host, user = socket.gethostname().partition(".")[0], getpass.getuser()
        ports = {"port": free_port(), "ports": [free_port(), free_port()]}
        (home / "slurm.conf").write_text(_CONFIGURATION.format(home=home, host=host, user=user, **ports))
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        variables = {"SLURM_CONF": str(home / "slurm.conf")}
        environment = os.environ | variables | {"PATH": PATH}
        log = stack.enter_context((home / "log").open("wb"))

        def start(*command):
            daemon = subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=home)
            stack.callback(daemon.wait)
            stack.callback(daemon.kill)

        def ask(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        wait_for((home / "munge.socket").exists, 30)
        start("slurmctld", "-D")
        for node in (host, "second"):
            start("slurmd", "-D", "-N", node)
        try:
            wait_for(lambda: ask("sinfo", "--noheader", "--format=%D %T") == "2 idle\n", 60)
        except AssertionError:
            raise AssertionError((home / "log").read_text()) from None
        try:
            yield variables
        finally:
            ask("scancel", "--user", user)
            wait_for(lambda: not ask("squeue", "--noheader"), 60)


if __name__ == "__main__":
    with cluster() as variables:
        print(*(f"export {name}={value}" for name, value in variables.items()), flush=True)
        signal.pause()
