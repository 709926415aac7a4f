"""The paper's theory figures, with its printed SK ground energy beside the corrected one."""

import math
from collections.abc import Iterator

import numpy as np

from gibbsga.analysis.figures.canvas import COLOURS, Canvas, Drawing, Style, house_style
from gibbsga.models.generators import generate_instance
from gibbsga.thermometer.enumeration import all_energies
from gibbsga.thermometer.limits import internal_energy, replica_symmetric

_SPINS = 10
_NEAR_ZERO = 1e-9  # a temperature


def theory_figures() -> dict[str, str]:
    """SVG text by file name."""
    with house_style():
        return {f"{drawing.name}.svg": drawing.svg for drawing in draw_theory()}


def draw_theory() -> Iterator[Drawing]:
    yield _landscape("chain", "the chain")
    yield _landscape("sk", "SK")
    yield _chain_energy()
    yield _sk_ground_state()


def _landscape(kind: str, name: str) -> Drawing:
    instance = generate_instance(kind, (_SPINS,))
    energies = all_energies(instance) * instance.unit
    canvas = Canvas(f"Energy landscape of {name}, n = {_SPINS}", 1, 1)
    lowest = np.flatnonzero(energies == energies.min())
    line: Style = {"color": COLOURS[0], "linewidth": 0.5}
    mark: Style = {"color": COLOURS[3], "marker": "o", "linestyle": ""}
    canvas.panels[0].plot(energies, **line)
    canvas.panels[0].plot(lowest, energies[lowest], **mark)
    canvas.panels[0].set(xlabel="configuration, read as a binary number", ylabel="energy H")
    canvas.legend({"energy": line, "ground states": mark})
    return canvas.finish(f"landscape-{kind}")


def _chain_energy() -> Drawing:
    temperature = np.linspace(_NEAR_ZERO, 5, 200)
    canvas, legend = Canvas("Internal energy of the infinite chain", 1, 1), {}
    for (j0, j), colour, dashes in zip(
        [(0, 1), (1, 1), (1, 0)], COLOURS, ["-", "--", ":"], strict=False
    ):
        style: Style = {"color": colour, "linestyle": dashes}
        legend[f"j0 = {j0}, j = {j}"] = style
        canvas.panels[0].plot(
            temperature, internal_energy("chain", 1 / temperature, j0, j), **style
        )
    canvas.panels[0].set(xlabel="temperature T", ylabel="energy per spin u")
    canvas.legend(legend)
    return canvas.finish("chain-energy")


def _sk_ground_state() -> Drawing:
    a = np.linspace(0, 3, 151)
    j0 = a * math.sqrt(math.pi / 2)
    m, _, corrected = replica_symmetric(np.array(1 / _NEAR_ZERO), j0, 1.0)
    canvas = Canvas("Replica-symmetric SK at T = 0", 2, 2, own_scales=True)
    right: Style = {"color": COLOURS[0]}
    printed: Style = {"color": COLOURS[3], "linestyle": "--"}
    magnetisation, energy = canvas.panels
    magnetisation.plot(a, m, **right)
    magnetisation.plot(a, m, **printed)
    magnetisation.set(xlabel="a = √(2/π) j0/j", ylabel="magnetisation m", title="the two agree")
    energy.plot(a, corrected, **right)
    energy.plot(a, -j0 * m**2 / 2, **printed)
    energy.set(xlabel="a = √(2/π) j0/j", ylabel="ground energy per spin, over j")
    energy.set_title("the printed −j0 m²/2 lacks the glassy term")
    canvas.legend({"corrected": right, "as printed": printed})
    return canvas.finish("sk-ground-state")
