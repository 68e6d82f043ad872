"""`qpf submit` on a real Slurm. One task is requeued by hand, and one by its warning."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from faults.processes import QPF, Session, wait_for
from faults.trial import SWEEP, Trial, undisturbed, write_data

_CONFIGURATION = """
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation={home}/state
SlurmctldPidFile={home}/controller.pid
SlurmdSpoolDir={home}/spool-%n
SlurmdPidFile={home}/%n.pid
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=7001 CPUs=1 RealMemory=8000
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=7002 CPUs=1 RealMemory=8000
PartitionName=all Nodes=n1,n2 Default=YES State=UP
"""


def output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as running:
        home = Path(name)
        os.environ["SLURM_CONF"] = str(configuration := home / "slurm.conf")
        configuration.write_text(_CONFIGURATION.format(home=home, host=socket.gethostname()))
        images = write_data(home / "digits.npz")
        expected = undisturbed(images, home / "local")
        for daemon in (["slurmctld"], ["slurmd", "-N", "n1"], ["slurmd", "-N", "n2"]):
            running.enter_context(Session([*daemon, "-D"]))
        wait_for(lambda: output("sinfo", "-h", "-o", "%t %D").split() == ["idle", "2"], "Slurm")

        trial = Trial(images, home / "it's 100% a folder", 0)
        running.enter_context(trial.closing)
        sweep = ["--data", images, *SWEEP, "--out", trial.out, "--checkpoint-every", 0.2]
        answer = output(*QPF, "submit", *sweep, "--shards", 2, "--", "--time=30", "--mem=4G")
        print(answer)
        job = re.findall(r"job (\d+)", answer)[0]
        wait_for(lambda: any(trial.out.glob("results/*")), "the first rows")
        output("scontrol", "requeue", f"{job}_0")
        # This is the signal that Slurm sends shortly before the time limit.
        output("scancel", "--batch", "--signal=USR1", f"{job}_1")

        def idle() -> bool:
            waiting = output("squeue", "-h", "-r", "-o", "%i %r")
            # Slurm would hold a requeued task back for two minutes.
            for task in re.findall(r"(\S+) BeginTime", waiting):
                output("scontrol", "update", f"JobId={task}", "StartTime=now")
            return not waiting

        wait_for(idle, "the array to end", 600)
        for task in (0, 1):
            log = (trial.out / f"logs/{job}_{task}.log").read_text()
            assert log.count("images of") == 2, f"Task {task} did not start twice:\n{log}"
            assert "Stopped." in log, log
        trial.check(expected)
        print(f"Both tasks were requeued, and the {len(expected)} rows equal a local run's.")


main()
