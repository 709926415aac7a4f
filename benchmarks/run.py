"""Run the benchmarks named on the command line, or all of them, and print their tables."""

import os
import sys

# Before NumPy loads: the peer gets one core, and the BLAS kernels that suit this CPU.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
for forced in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(forced, None)
if sys.argv[1:] == ["avx2-only"]:
    os.environ |= {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
        "OPENBLAS_CORETYPE": "Haswell",
    }

import commands
import ground_states
import kernels
import samples
import verdicts

SECTIONS = {
    "kernels": kernels.paper_settings,
    "corners": kernels.corners,
    "random": kernels.random_settings,
    "avx2": kernels.with_avx2,
    "sweep": commands.paper_sweep,
    "overhead": commands.overhead,
    "start": commands.start_up,
    "long": commands.long_run,
    "million": commands.million_runs,
    "growth": commands.growth,
    "samples": samples.coverage,
    "coverage": verdicts.coverage,
    "cuts": verdicts.cuts,
    "lengths": verdicts.long_and_short,
    "reduce": verdicts.many_settings,
    "ground": ground_states.against_tabu,
}

if sys.argv[1:] == ["avx2-only"]:
    kernels.paper_settings(with_deap=False)
elif unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"no benchmark {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
else:
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n## {name}: {SECTIONS[name].__doc__.splitlines()[0]}\n", flush=True)
        SECTIONS[name]()
