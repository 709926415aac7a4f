"""Run the benchmarks named on the command line, or the main ones, and print their tables.

AVX2=1 holds Numba and the peers' BLAS to that instruction set.
"""

import os
import sys

# Before NumPy loads: the peer gets one core, and the BLAS kernels that suit this CPU.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
for forced in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(forced, None)
if os.environ.get("AVX2"):
    os.environ |= {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
        "OPENBLAS_CORETYPE": "Haswell",
    }

import commands
import cores
import ground_states
import kernels
import plans
import reports
import rivals
import samples
import verdicts

SPEED = {
    "kernels": kernels.paper_settings,
    "sweep": commands.paper_sweep,
    "thermometer": kernels.second_thermometer,
    "random": kernels.random_settings,
    "annealing": rivals.annealing,
    "local-search": rivals.local_search,
    "search": ground_states.against_released,
    "python": rivals.own_optimiser,
    "cores": cores.main,
    "plan": plans.calibration,
    "start": commands.start_up,
}
ON_REQUEST = {
    "corners": kernels.corners,
    "long": commands.long_run,
    "million": commands.million_runs,
    "growth": commands.growth,
    "report": reports.report_cost,
    "samples": samples.coverage,
    "coverage": verdicts.coverage,
    "cuts": verdicts.cuts,
    "lengths": verdicts.long_and_short,
    "reduce": verdicts.many_settings,
    "ground": ground_states.against_tabu,
}
SECTIONS = SPEED | ON_REQUEST

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"no benchmark {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
for name in sys.argv[1:] or SPEED:
    print(f"\n## {name}: {SECTIONS[name].__doc__.splitlines()[0]}\n", flush=True)
    SECTIONS[name]()
