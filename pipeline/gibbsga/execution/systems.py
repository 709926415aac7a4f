"""What each batch system's commands are, and how to read them. The tests hold real output."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class System:
    module: str  # of dask-jobqueue, and its section of jobqueue.yaml
    job_class: str
    # Patterns for a submission's `id` and `cluster`, the surest first. Sites add banners of their
    # own, with numbers in them.
    submitted: tuple[str, ...]
    listing: tuple[str, ...]  # prints a line for each of the user's jobs, which starts with its id
    dead: str = "(?!)"  # matches the line of a job that is still listed, but will never run
    explain: tuple[str, ...] = ()  # prints a dead job's "error reason"
    cancel_named: tuple[str, ...] = ()

    def job_in(self, output: str) -> JobId | None:
        for pattern in self.submitted:
            if matches := list(re.finditer(pattern, output, re.MULTILINE)):
                return JobId(matches[-1]["id"], matches[-1].groupdict().get("cluster"))
        return None


@dataclass(frozen=True)
class JobId:
    text: str
    cluster: str | None = None  # one of several that a Slurm serves

    def __str__(self) -> str:
        return self.text

    @property
    def number(self) -> str:
        """Without PBS's server, which listings cut short, or HTCondor's process."""
        return self.text.partition(".")[0]


_PBS = System(
    "pbs",
    "PBSJob",
    submitted=(r"^(?P<id>\d+\.[A-Za-z][\w.-]*)\s*$", r"^(?P<id>\d+(\.[\w.-]+)?)\s*$"),
    listing=("qstat", "-u", "{user}"),
    dead=r" C \S+$",
)
SYSTEMS = {
    "slurm": System(
        "slurm",
        "SLURMJob",
        submitted=(
            r"Submitted batch job (?P<id>\d+)( on cluster (?P<cluster>\S+))?",
            r"^(?P<id>\d+)(;(?P<cluster>\S+))?\s*$",  # from --parsable, or a site's wrapper
        ),
        listing=("squeue", "--user={user}", "--all", "--noheader", "--format=%i %T (%r) in %P"),
        # A job that names several partitions may yet fit another.
        dead=r"requeued.held\)|DependencyNever|\(Partition(TimeLimit|Config)\) in [^,]*$",
        cancel_named=("--user={user}", "--name={name}"),
    ),
    "pbs": _PBS,
    "torque": _PBS,
    "sge": System(
        "sge",
        "SGEJob",
        submitted=(r"Your job (?P<id>\d+) \(", r"^(?P<id>\d+)\s*$"),
        listing=("qstat", "-u", "{user}"),
        dead=r"^(\S+ ){4}E[a-zA-Z]*qw ",
        explain=("qstat", "-j", "{id}"),
        cancel_named=("{name}",),
    ),
    "lsf": System(
        "lsf", "LSFJob", submitted=(r"Job <(?P<id>\d+)> is submitted",), listing=("bjobs", "-w")
    ),
    "htcondor": System(
        "htcondor",
        "HTCondorJob",
        submitted=(r"submitted to cluster (?P<id>\d+)",),
        listing=("condor_q", "-af:j", "JobStatus", "HoldReasonCode", "HoldReason"),
        # Removed, completed, or held other than by the user (1 and 15) or for spooling (16).
        dead=r"^\S+ ([34]|5(?! (1|15|16) )) ",
    ),
}
