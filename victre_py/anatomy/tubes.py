"""Thin structures as chains of tapered segments."""

from dataclasses import dataclass

import numpy as np

from victre_py.anatomy.noise import wander


@dataclass(frozen=True, eq=False)
class Tubes:
    """A segment of no length is a ball."""

    ends_mm: np.ndarray  # [segment, 2, 3]
    radii_mm: np.ndarray  # [segment, 2]
    labels: np.ndarray  # [segment]

    @classmethod
    def of(cls, ends_mm: np.ndarray, radii_mm: np.ndarray, label: int) -> "Tubes":
        ends_mm = np.array(ends_mm, float, order="C").reshape(-1, 2, 3)
        labels = np.full(len(ends_mm), label, np.uint8)
        return cls(ends_mm, np.array(radii_mm, float, order="C").reshape(-1, 2), labels)

    @classmethod
    def balls(cls, centres_mm: np.ndarray, radii_mm: np.ndarray, label: int) -> "Tubes":
        return cls.of(np.repeat(centres_mm.reshape(-1, 3), 2, axis=0), radii_mm.repeat(2), label)

    @classmethod
    def along(cls, paths_mm: np.ndarray, radii_mm: np.ndarray, label: int) -> "Tubes":
        """From points [path, point, 3] and their radii."""
        ends, radii = (np.stack([a[:, :-1], a[:, 1:]], axis=2) for a in (paths_mm, radii_mm))
        return cls.of(ends, radii, label)

    @classmethod
    def joined(cls, parts: list["Tubes"]) -> "Tubes":
        arrays = [(part.ends_mm, part.radii_mm, part.labels) for part in parts]
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    def __getitem__(self, which: np.ndarray) -> "Tubes":
        return Tubes(self.ends_mm[which], self.radii_mm[which], self.labels[which])

    @property
    def lengths_mm(self) -> np.ndarray:
        return np.linalg.norm(self.ends_mm[:, 1] - self.ends_mm[:, 0], axis=1)

    @property
    def volumes_mm3(self) -> np.ndarray:
        radii_mm, lengths_mm = self.radii_mm.mean(axis=1), self.lengths_mm
        return np.pi * radii_mm**2 * np.where(lengths_mm > 0, lengths_mm, 4 / 3 * radii_mm)

    def cut(self, longest_mm: float) -> "Tubes":
        pieces = np.ceil(self.lengths_mm / longest_mm).clip(1).astype(int)
        whole = self[np.repeat(np.arange(len(pieces)), pieces)]
        place = np.arange(pieces.sum()) - np.repeat(pieces.cumsum() - pieces, pieces)
        shares = (place[:, None] + [0, 1]) / np.repeat(pieces, pieces)[:, None]
        ends_mm = whole.ends_mm[:, :1] + shares[..., None] * np.diff(whole.ends_mm, axis=1)
        return Tubes(
            ends_mm, whole.radii_mm[:, :1] + shares * np.diff(whole.radii_mm), whole.labels
        )

    def wandering(self, tiles: np.ndarray, wavelength_mm: float, amplitude_mm: float) -> "Tubes":
        ends_mm = self.ends_mm.copy()
        wander(tiles, ends_mm.reshape(-1, 3), float(wavelength_mm), float(amplitude_mm))
        return Tubes(ends_mm, self.radii_mm, self.labels)

    def moved(self, ends_mm: np.ndarray) -> "Tubes":
        """Being stiffer than fat they stay round, and keep their volume as they stretch."""
        moved = Tubes(np.ascontiguousarray(ends_mm), self.radii_mm, self.labels)
        thinning = np.sqrt((self.lengths_mm + 1e-6) / (moved.lengths_mm + 1e-6))
        return Tubes(moved.ends_mm, self.radii_mm * thinning[:, None], self.labels)


def bent_lines(
    directions: np.ndarray, steps: np.ndarray, bend: float, rng: np.random.Generator
) -> np.ndarray:
    """[..., step, 3]: parabolas that leave 0 along `directions`, each bent its own way."""
    bends = bend * random_directions(rng, *directions.shape[:-1], 1) * steps[:, None] ** 2
    return directions[..., None, :] * steps[:, None] + bends


def random_directions(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return unit(rng.standard_normal((*shape, 3)))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
