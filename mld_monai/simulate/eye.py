"""The anatomy of a simulated eye, and the light that it sends back."""

from dataclasses import dataclass

import cv2
import numpy as np

from mld_monai.simulate.fields import Waves, from_decibels, log_uniform, smooth_field
from mld_monai.simulate.vessels import Vessels

# Reflectivity in decibels under the pigment epithelium's, from the vitreous down to Bruch's membrane.
LAYER_DECIBELS = {
    "nerve fibre": -4, "ganglion": -16, "inner plexiform": -12, "inner nuclear": -19, "outer plexiform": -13,
    "outer nuclear": -22, "limiting membrane": -14, "myoid": -20, "ellipsoid": -2, "outer segment": -11,
    "interdigitation": -3, "subretinal fluid": -28, "pigment epithelium": 0, "drusen": -13, "Bruch's membrane": -2,
}  # fmt: skip
INNER_LAYER_SHARES = np.array([0.17, 0.19, 0.17, 0.13, 0.34])
OUTER_LAYERS_UM = np.array([6.0, 13.0, 13.0, 15.0, 14.0])
VITREOUS_DECIBELS = -45.0


@dataclass
class Section:
    """One B-scan of an eye before any device has seen it. Surfaces are depths by column, in micrometres."""

    reflectance: np.ndarray
    vessels: np.ndarray
    surfaces: np.ndarray  # inner limiting membrane, Bruch's membrane, choroid-sclera border
    has_choroid: np.ndarray  # false over the optic disc


class Eye:
    """A random posterior pole. The fovea is at x = y = 0, where Bruch's membrane has depth 0.

    A third of eyes are schematic, with merged layers of arbitrary brightness and plain stroma, so that a network
    trained on them can't lean on one picture of the retina.

    Args:
        rng: the source of every choice.
        thickness_um: the choroid's typical thickness; by default random, from 70 to 540.
        network: the seed of the vessel network. Eyes that share one are quicker to make.
        lesions: whether drusen, fluid or atrophy may occur.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        thickness_um: float | None = None,
        network: int | None = None,
        lesions: bool = True,
    ) -> None:
        self.thickness_um = thickness_um or rng.uniform(70, 540 if rng.random() < 0.6 else 330)
        self.schematic = rng.random() < 1 / 3
        network = int(rng.integers(2**31)) if network is None else network
        self.vessels = Vessels(rng, network, self.thickness_um, sparse=self.schematic)
        self._choose_shape(rng)
        self._choose_retina(rng)
        self._choose_choroid(rng)
        self.lesion = rng.choice(["drusen", "fluid", "cysts", "atrophy"]) if lesions and rng.random() < 0.3 else None
        self.lesion_waves = Waves(rng, log_uniform(rng, 900, 6000))
        self.lesion_um = log_uniform(rng, 25, 220)

    def _choose_shape(self, rng: np.random.Generator) -> None:
        self.tilt = rng.normal(0, 0.035, 2)
        self.curvature = rng.uniform(-0.4, 1) * log_uniform(rng, 3e-6, 3e-5)
        self.undulation, self.undulation_um = Waves(rng, 7000), rng.uniform(0, 22)
        self.disc = (rng.choice([-1, 1]) * rng.uniform(4000, 4900), rng.normal(0, 300))
        self.disc_radius, self.cup_um = rng.uniform(650, 950), rng.uniform(-100, 650)
        self.thickness_waves, self.thickness_spread = Waves(rng, 6500), rng.uniform(0.03, 0.2)
        self.border_waves, self.border_um = Waves(rng, 900), rng.uniform(0, 0.025) * self.thickness_um

    def _choose_retina(self, rng: np.random.Generator) -> None:
        spread = 0.45 if self.schematic else 0.15
        self.inner_um = rng.uniform(120, 230) if self.schematic else rng.uniform(145, 215)
        self.pit, self.pit_um = min(rng.uniform(0.2, 1.8), 1.0), rng.uniform(300, 600)
        shares = INNER_LAYER_SHARES * np.exp(rng.normal(0, spread, 5))
        self.inner_shares = shares / shares.sum()
        self.outer_um = OUTER_LAYERS_UM * np.exp(rng.normal(0, spread, 5))
        self.epithelium_um = rng.uniform(14, 36) if self.schematic else rng.uniform(13, 22)
        self.fibre_um = rng.uniform(8, 35)
        decibels = np.array(list(LAYER_DECIBELS.values())) * rng.uniform(0.45 if self.schematic else 0.7, 1.15)
        decibels += rng.normal(0, 2.5 if self.schematic else 1.5, len(decibels))
        if self.schematic:
            for layer in np.flatnonzero(rng.random(10) < 0.4) + 1:
                decibels[layer] = decibels[layer - 1] if layer > 1 else decibels[2]
            decibels[-1] = 0
        decibels[-3] = 0
        self.layer_decibels = np.minimum(decibels, 2.0)
        self.shadow_waves, self.shadow_decibels = Waves(rng, 1300), rng.uniform(0, 3.3) ** 2
        self.shadow_width = rng.uniform(0.04, 0.22)

    def _choose_choroid(self, rng: np.random.Generator) -> None:
        self.stroma_decibels = rng.uniform(-10, -1.5) if self.schematic else rng.uniform(-13, -3)
        self.lumen_decibels = rng.uniform(-16 if self.schematic else -12, -3.5)
        self.capillary_um = rng.uniform(8, 28)
        self.capillary_decibels = 0.0 if self.schematic and rng.random() < 0.7 else rng.uniform(-7, 0)
        self.sclera_decibels = rng.uniform(-8, 3) if self.schematic else rng.uniform(-6, 2)
        self.lamina_um, self.lamina_decibels = rng.uniform(8, 35), rng.normal(0, 2.5) * (rng.random() < 0.4)
        if self.schematic and abs(self.sclera_decibels) < 1:
            self.sclera_decibels -= 3
        self.sclera_um = rng.uniform(300, 900)
        self.grain_decibels = rng.uniform(0, 1.0) if self.schematic else rng.uniform(0.8, 2.8)
        self.patchiness, self.texture_seed = rng.uniform(0.1, 0.7), int(rng.integers(2**31))
        # Round-trip loss in decibels a micrometre at 840 nm.
        self.stroma_loss = rng.uniform(0.01, 0.06) if self.schematic else rng.uniform(0.025, 0.085)
        self.lumen_loss = self.stroma_loss * rng.uniform(0.4, 1.3)
        self.sclera_loss = self.stroma_loss * rng.uniform(0.35, 1.2)
        self.glow = 0.0 if self.schematic else min(rng.uniform(0.1, 1.25), 1.0)
        self.glow_um = (rng.uniform(12, 45), rng.uniform(10, 26))
        # Pigment and crowded vessels leave the deep stroma darker than the sclera behind it.
        self.fade_decibels = 0.0 if self.schematic else max(rng.uniform(-2, 5), 0.0)

    def membrane(self, x: np.ndarray, y: float) -> np.ndarray:
        """The depth of Bruch's membrane."""
        bowl = self.curvature * (x**2 + y**2)
        return self.tilt[0] * x + self.tilt[1] * y - bowl + self.undulation_um * self.undulation(x, y)

    def section(self, x: np.ndarray, y: float, z: np.ndarray, penetration: float, lift: np.ndarray) -> Section:
        """The B-scan along `x` at `y`, sampled at the evenly spaced depths `z`, each column raised by `lift`."""
        across, down = float(x[1] - x[0]), float(z[1] - z[0])
        from_disc = np.hypot(x - self.disc[0], y - self.disc[1]) / self.disc_radius
        has_choroid = from_disc > 1
        lesion = np.maximum(self.lesion_waves(x, y) - 0.5, 0) ** 0.8 if self.lesion else np.zeros_like(x)
        membrane = self.membrane(x, y) - lift
        tops = membrane - self._layer_heights(x, y, from_disc, lesion)
        thickness = self.thickness_um * np.exp(self.thickness_spread * self.thickness_waves(x, y))
        thickness *= 1 - 0.65 * np.exp(-np.maximum(from_disc - 1, 0) / 1.3)
        thickness = np.clip(thickness + self.border_um * self.border_waves(x, y), 30, 620)
        border = membrane + thickness

        sclera = self.stroma_decibels + self.sclera_decibels
        under = [self.stroma_decibels + self.capillary_decibels, self.stroma_decibels, sclera + self.lamina_decibels]
        decibels = np.tile(np.r_[VITREOUS_DECIBELS, self.layer_decibels, under, sclera, sclera - 6][:, None], len(x))
        edges = np.vstack([tops, membrane, membrane + self.capillary_um, border, border + self.lamina_um])
        edges = np.vstack([edges, border + self.sclera_um])
        # The optic disc is one bundle of nerve fibres, without the layers.
        fibres = np.clip((1.03 - from_disc) / 0.06, 0, 1)
        decibels[2:] += fibres * (self.layer_decibels[0] - 5 - decibels[2:])
        atrophy = np.minimum(3 * lesion, 1) * (self.lesion == "atrophy")
        decibels[7:14] += atrophy * (-17 - decibels[7:14])
        if self.lesion == "cysts":
            decibels[4:7] -= 12 * np.minimum(4 * lesion, 1) * (np.sin(x / 45) > -0.6)
        reflectance = _fill_layers(edges, from_decibels(decibels), z)

        depth = (z - membrane[:, None]).astype(np.float32)
        in_choroid = (depth >= 0) & (depth < thickness[:, None].astype(np.float32)) & has_choroid[:, None]
        lumen = np.zeros_like(depth)
        rows = slice(*np.searchsorted(z, [membrane.min(), border.max()]))
        inside = self.vessels.wall_distance(x, y, depth[:, rows], thickness)
        lumen[:, rows] = np.clip(0.5 + inside / max(down, across / 2), 0, 1) * in_choroid[:, rows]
        reflectance *= 1 - lumen * np.float32(1 - 10 ** (self.lumen_decibels / 10))

        loss = np.where(in_choroid, np.float32(self.stroma_loss), np.float32(self.sclera_loss)) * (depth >= 0)
        loss += lumen * np.float32(self.lumen_loss - self.stroma_loss)
        change = loss.cumsum(1) * np.float32(-down * penetration)
        change -= in_choroid * depth * (self.fade_decibels / thickness[:, None]).astype(np.float32)
        change += self._texture(y, in_choroid, lumen, across, down)
        change += self._shadows(x, y, z, tops, fibres) + (depth > 0) * (5 * atrophy[:, None]).astype(np.float32)
        reflectance = self._scatter_forward(reflectance * from_decibels(change), depth, across, down)
        return Section(reflectance, lumen >= 0.5, np.stack([tops[0], membrane, border]), has_choroid)

    def _layer_heights(self, x: np.ndarray, y: float, from_disc: np.ndarray, lesion: np.ndarray) -> np.ndarray:
        """How far above Bruch's membrane each layer of LAYER_DECIBELS begins."""
        radius = np.hypot(x, y)
        pit = self.pit * np.exp(-((radius / self.pit_um) ** 2))
        inner = self.inner_um * (0.88 + 0.35 * np.exp(-(((radius - 1100) / 1300) ** 2)))
        widths = np.zeros((len(LAYER_DECIBELS), len(x)))
        widths[0] = self.fibre_um * (1 - np.exp(-radius / 1200)) + 130 * np.exp(-np.maximum(from_disc - 1, 0) / 0.9)
        widths[1:6] = self.inner_shares[:, None] * inner
        widths[:5] *= 1 - 0.95 * pit
        widths[5] *= 1 + 0.6 * pit
        widths[6:11] = self.outer_um[:, None] * (1 + 0.25 * pit)
        widths[12], widths[14] = self.epithelium_um, 5.0
        if swollen := {"cysts": 5, "fluid": 11, "drusen": 13}.get(str(self.lesion)):
            widths[swollen] += self.lesion_um * lesion
        heights = widths[::-1].cumsum(0)[::-1]
        cup = self.cup_um * np.exp(-((from_disc / 0.6) ** 4))
        return np.where(from_disc < 1, np.minimum(heights, heights[0] - cup), heights)

    def _texture(self, y: float, in_choroid: np.ndarray, lumen: np.ndarray, across: float, down: float) -> np.ndarray:
        """Decibels of grain, which is strongest in the stroma, and of broad patchiness. Near B-scans share both."""

        def field(width_um: float, height_um: float) -> np.ndarray:
            slab = np.random.default_rng([self.texture_seed, int(width_um), int(y // width_um) % 2**32])
            return smooth_field(slab, lumen.shape, (width_um / across, height_um / down))

        grain, patches = field(30, 16) * min(1.0, 30 / across) ** 0.5, field(350, 140)
        weight = np.float32(0.35) + np.float32(0.65) * (in_choroid - lumen)
        return (grain * weight + self.patchiness * patches) * np.float32(self.grain_decibels)

    def _shadows(self, x: np.ndarray, y: float, z: np.ndarray, tops: np.ndarray, fibres: np.ndarray) -> np.ndarray:
        """Decibels: retinal vessels are bright in the ganglion layer and darken all that lies under them."""
        width = self.shadow_width * (1 + 3 * fibres)
        vessel = np.exp(-(((self.shadow_waves(x, y) - 0.9) / width) ** 2)) * self.shadow_decibels
        under = (z - tops[1][:, None]).astype(np.float32)
        return vessel[:, None].astype(np.float32) * np.clip((30 - under) / 15, -1, 0.7) * (under > -10)

    def _scatter_forward(self, reflectance: np.ndarray, depth: np.ndarray, across: float, down: float) -> np.ndarray:
        """Light that was scattered more than once seems to come from deeper: it blurs deep vessels, from the top."""
        tail = np.exp(-np.arange(max(2, int(4 * self.glow_um[1] / down)), dtype=np.float32) * down / self.glow_um[1])
        kernel = tail[None, ::-1]
        haze = cv2.filter2D(reflectance, -1, kernel / kernel.sum(), anchor=(tail.size - 1, 0))
        haze = cv2.GaussianBlur(haze, (1, 0), sigmaX=0.1, sigmaY=self.glow_um[0] / across)
        share = np.clip(0.2 + depth / 180, 0.05, 1) * np.float32(self.glow)
        return reflectance + share * (haze - reflectance)


def _fill_layers(edges: np.ndarray, values: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Paint `values[i + 1]` under `edges[i]`, sharing a pixel between layers by the room that each takes in it."""
    columns, rows = edges.shape[1], len(z)
    place = np.clip((edges - z[0]) / (z[1] - z[0]) + 0.5, 0, rows)
    row = place.astype(int)
    index = (np.arange(columns) * (rows + 2) + row).ravel()
    jump, late = np.diff(values, axis=0).ravel(), (place - row).ravel()
    steps = np.bincount(np.r_[index, index + 1], np.r_[jump * (1 - late), jump * late], columns * (rows + 2))
    painted = steps.reshape(columns, -1)[:, :rows].cumsum(1) + values[0][:, None]
    return np.maximum(painted, 0).astype(np.float32)
