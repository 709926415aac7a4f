"""The paper's theory figures, with its printed SK ground energy beside the corrected one."""

import math

import numpy as np
from matplotlib.figure import Figure

from gibbsga.analysis.figures.canvas import COLOURS, PAGE, Canvas, Look, Style, as_svg
from gibbsga.models.generators import generate_instance
from gibbsga.thermometer.enumeration import all_energies
from gibbsga.thermometer.limits import internal_energy, replica_symmetric

_SPINS = 10
_NEAR_ZERO = 1e-9  # a temperature
_WIDTH = 5.0


def theory_figures() -> dict[str, str]:
    """SVG text by file name."""
    return {
        "landscape-chain.svg": as_svg(_landscape("chain", "the chain")),
        "landscape-sk.svg": as_svg(_landscape("sk", "SK")),
        "chain-energy.svg": as_svg(_chain_energy()),
        "sk-ground-state.svg": as_svg(_sk_ground_state()),
    }


def _landscape(kind: str, name: str) -> Figure:
    instance = generate_instance(kind, (_SPINS,))
    energies = all_energies(instance) * instance.unit
    canvas = Canvas([""], Look(_WIDTH, f"Energy landscape of {name}, n = {_SPINS}"))
    lowest = np.flatnonzero(energies == energies.min())
    line: Style = {"color": COLOURS[0], "linewidth": 0.5}
    mark: Style = {"color": COLOURS[3], "marker": "o", "markersize": 4, "linestyle": ""}
    canvas.panels[0].plot(energies, **line)
    canvas.panels[0].plot(lowest, energies[lowest], **mark)
    canvas.label("configuration, read as a binary number", "energy H")
    return canvas.finish({"energy": line, "ground states": mark})


def _chain_energy() -> Figure:
    temperature = np.linspace(_NEAR_ZERO, 5, 200)
    canvas, legend = Canvas([""], Look(_WIDTH, "Internal energy of the infinite chain")), {}
    for (j0, j), colour, dashes in zip(
        [(0, 1), (1, 1), (1, 0)], COLOURS, ["-", "--", ":"], strict=False
    ):
        style: Style = {"color": colour, "linestyle": dashes}
        legend[f"j0 = {j0}, j = {j}"] = style
        canvas.panels[0].plot(
            temperature, internal_energy("chain", 1 / temperature, j0, j), **style
        )
    canvas.label("temperature T", "energy per spin u")
    return canvas.finish(legend)


def _sk_ground_state() -> Figure:
    a = np.linspace(0, 3, 151)
    j0 = a * math.sqrt(math.pi / 2)
    m, _, corrected = replica_symmetric(np.array(1 / _NEAR_ZERO), j0, 1.0)
    titles = "the two agree", "the printed −j0 m²/2 lacks the glassy term"
    canvas = Canvas(titles, Look(PAGE, "Replica-symmetric SK at T = 0"))
    right: Style = {"color": COLOURS[0]}
    printed: Style = {"color": COLOURS[3], "linestyle": "--"}
    magnetisation, energy = canvas.panels
    magnetisation.plot(a, m, **right)
    magnetisation.plot(a, m, **printed)
    energy.plot(a, corrected, **right)
    energy.plot(a, -j0 * m**2 / 2, **printed)
    canvas.label("a = √(2/π) j0/j", "magnetisation m")
    energy.set_ylabel("ground energy per spin, over j")
    return canvas.finish({"corrected": right, "as printed": printed})
