"""AAPM TG-195, cases 1 (half-value layers) and 3 (mammography). Results are ours over theirs."""

import numpy as np

from physics import PUBLISHED
from victre_py.device import Device
from victre_py.spec import Material
from victre_py.spec.draws import Key
from victre_py.spec.material import named_material
from victre_py.volume.voxels import Volume
from victre_py.xray.analog import transport
from victre_py.xray.scene import Panel, Pixels, Scene, Source
from victre_py.xray.spectrum import BIN_KEV, Spectrum

AIR, WATER, PMMA, SKIN, INTERIOR, FIRST_VOLUME = range(6)
VOLUME_CENTRES_MM = [
    (50, -50, 40),
    (20, 0, 40),
    (50, 0, 40),
    (80, 0, 40),
    (50, 50, 40),
    (50, 0, 25),
    (50, 0, 55),
]
REGION_CENTRES_MM = [(10, -120), (10, -60), (50, -60), (10, 0), (30, 0), (70, 0), (10, 60)]


def spectrum(name: str) -> Spectrum:
    if name.endswith("keV"):
        return Spectrum.line(float(name.split()[0]))
    table = PUBLISHED["tg195"]["spectra"][name]
    edges_kev = table["first_edge_kev"] + BIN_KEV * np.arange(len(table["weights"]) + 1)
    return Spectrum(edges_kev, np.array(table["weights"]))


def case1(photons: int, device: Device) -> np.ndarray:
    pixels, air = Pixels(-5, -5, 0, 10, 1, 1), named_material("air")

    def kerma(beam: str, material: Material, thickness_mm: float) -> float:
        source = Source.collimated_to(pixels, spectrum(beam), np.array([0, 0, 1000.0]))
        scene = Scene(source, Panel(pixels, scores_kerma=True), {0: material}, ambient=air)
        sides_mm = np.array([40, 40, thickness_mm])
        sheet = Volume.of(np.zeros((1, 1, 1), np.uint8), sides_mm, (-20, -20, 900 - thickness_mm))
        return float(transport(scene, sheet, photons, Key(195), device).primary_ev.sum())

    ratios = []
    for beam, layers in PUBLISHED["tg195"]["case1"].items():
        bare = kerma(beam, air, 1)
        ratios += [kerma(beam, named_material("Al"), mm) / bare / theirs for mm, theirs in layers]
    return np.array(ratios)


def case3_scene(angle_deg: int) -> tuple[Scene, Volume]:
    """The body is cut to the part near the breast: next to nothing returns from the rest."""
    spacing_mm, low_mm = np.array([0.5, 0.5, 1]), (-70, -150, 0)
    z, y, x = np.ogrid[0.5:90:1, -149.75:150:0.5, -69.75:140:0.5]
    labels = np.zeros((z.size, y.size, x.size), np.uint8)

    def fill(label: int, across: np.ndarray, bottom_mm: int, top_mm: int) -> None:
        np.copyto(labels[bottom_mm:top_mm], label, where=across)

    fill(WATER, x < 0, 0, 90)
    fill(SKIN, (x > 0) & (np.hypot(x, y) < 100), 15, 65)
    fill(INTERIOR, (x > 0) & (np.hypot(x, y) < 98), 17, 63)
    for bottom_mm in (13, 65):
        fill(PMMA, (x > 0) & (abs(y) < 130), bottom_mm, bottom_mm + 2)
    for label, (x_mm, y_mm, z_mm) in enumerate(VOLUME_CENTRES_MM, FIRST_VOLUME):
        fill(label, (abs(x - x_mm) < 10) & (abs(y - y_mm) < 10), z_mm - 5, z_mm + 5)

    fat, gland = (named_material(name).mass_fractions for name in ("adipose", "glandular"))
    mixed = {symbol: 0.8 * fat[symbol] + 0.2 * gland[symbol] for symbol in fat}
    materials = dict(enumerate(map(named_material, ("air", "water", "pmma", "skin"))))
    for label in range(INTERIOR, FIRST_VOLUME + len(VOLUME_CENTRES_MM)):
        materials[label] = Material(density_g_cm3=0.952, mass_fractions=mixed)
    pixels, angle = Pixels(0, -130, 0, 10, 14, 26), np.radians(angle_deg)
    position_mm = 660 * np.array([0, np.sin(angle), np.cos(angle)])
    source = Source.collimated_to(pixels, spectrum("30 kVp"), position_mm)
    scene = Scene(source, Panel(pixels), materials, ambient=materials[AIR])
    return scene, Volume.of(labels, spacing_mm, low_mm)


def in_regions(image_ev: np.ndarray) -> np.ndarray:
    """From pixels of 10 mm to the report's seven squares of 20 mm."""
    corners = [((y + 120) // 10, (x - 10) // 10) for x, y in REGION_CENTRES_MM]
    return np.array([image_ev[row : row + 2, column : column + 2].sum() for row, column in corners])


def case3(angle_deg: int, photons: int, device: Device) -> dict[str, np.ndarray]:
    tally = transport(*case3_scene(angle_deg), photons, Key(195), device)
    inside_ev = np.array([ev for label, ev in tally.deposited_ev.items() if label >= INTERIOR])
    ours = {
        "breast": inside_ev.sum(),
        "volumes": inside_ev[1:],
        "primary": in_regions(tally.primary_ev),
        "scatter": in_regions(tally.scatter_ev),
    }
    theirs = PUBLISHED["tg195"]["case3"][str(angle_deg)]
    return {name: ours[name] / photons / np.array(theirs[name]) for name in theirs}
