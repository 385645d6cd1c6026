"""The VGG-16 that tells a mass from clear tissue, and the pictures it draws of a mass."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import nn

from victre_py.detection.checkpoints import Checkpoint
from victre_py.detection.devices import MixedPrecision, gradient_scaler
from victre_py.detection.models.base import (
    IMAGENET_MEAN,
    IMAGENET_SPREAD,
    grey_network,
    standardise,
)
from victre_py.detection.pixels import WHITE, Levels
from victre_py.detection.presets import Settings
from victre_py.detection.progress import progress
from victre_py.detection.training import descend

WEIGHTS = "vgg16.tv_in1k"
LEARNING_RATE = 1e-3
L2 = 1e-7
DROPOUT = 0.5
ASCENT_RATE = 0.1
FULL_INPUT_PIXELS = 224
FULL_HIDDEN_UNITS = 4096


class ClassifierSettings(Settings):
    input_pixels: int = Field(default=FULL_INPUT_PIXELS, ge=32, multiple_of=32)
    hidden_units: PositiveInt = FULL_HIDDEN_UNITS
    pretrained: bool = True
    batch: PositiveInt = 32
    iterations: PositiveInt = 2500
    ascent_steps: PositiveInt = 350


class Classifier(nn.Module):
    def __init__(self, settings: ClassifierSettings, seed: int, device: torch.device) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.settings, self.seed, self.device = settings, seed, device
        # The two wide layers are nine tenths of the weights, and fit only the full input.
        whole = (settings.input_pixels, settings.hidden_units) == (
            FULL_INPUT_PIXELS,
            FULL_HIDDEN_UNITS,
        )
        # timm draws them at random even if it then drops them, unless they are narrowed.
        narrowed = {} if whole or settings.pretrained else {"mlp_ratio": 1 / FULL_HIDDEN_UNITS}
        vgg = grey_network(WEIGHTS, settings.pretrained, features_only=not whole, **narrowed)
        units = settings.hidden_units
        if whole:
            convolutions, first, second = vgg.features, vgg.pre_logits.fc1, vgg.pre_logits.fc2
        else:
            convolutions = list(vgg.children())
            first = nn.Conv2d(512, units, settings.input_pixels // 32)
            second = nn.Conv2d(units, units, 1)
        hidden = [first, nn.ReLU(), nn.Dropout(DROPOUT), second, nn.ReLU(), nn.Dropout(DROPOUT)]
        self.body = MixedPrecision(*convolutions, *hidden, nn.Flatten())
        self.head = nn.Linear(units, 2)
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, standardised: torch.Tensor) -> torch.Tensor:
        """Scores for clear tissue and for a mass."""
        return self.head(self.body(standardised[:, None]))

    def _tensor(self, levels: Levels) -> torch.Tensor:
        return standardise(torch.from_numpy(levels).to(self.device))

    def fit(self, levels: Levels, is_mass: NDArray[np.bool_], path: Path, label: str) -> None:
        """Trains, from the checkpoint at `path` if there is one."""
        optimiser = torch.optim.SGD(self.parameters(), LEARNING_RATE, 0.9, weight_decay=L2)
        checkpoint = Checkpoint(path, model=self, optimiser=optimiser)
        scaler, count = gradient_scaler(self.device), self.settings.iterations
        rng = np.random.default_rng(self.seed)
        epochs = -(-count * self.settings.batch // len(levels))
        order = np.concatenate([rng.permutation(len(levels)) for _ in range(epochs)])
        batches = order[: count * self.settings.batch].reshape(count, -1)
        self.train()
        steps = range(checkpoint.restore(step=0)["step"], count)
        for step in progress(steps, label, steps.start):
            torch.manual_seed(self.seed * count + step)
            labels = torch.from_numpy(is_mass[batches[step]]).long().to(self.device)
            loss = F.cross_entropy(self(self._tensor(levels[batches[step]])), labels)
            descend(loss, optimiser, scaler)
            if checkpoint.due:
                checkpoint.save(step=step + 1)

    @torch.inference_mode()
    def mass_probability(self, levels: Levels) -> NDArray[np.float32]:
        self.eval()
        parts = self._tensor(levels).split(self.settings.batch)
        return torch.cat([self(part).softmax(1)[:, 1] for part in parts]).cpu().numpy()

    def class_picture(self, clear_tissue: Levels) -> Levels:
        """The patch after gradient ascent on the score for a mass.

        Each gradient is scaled to unit length, so that bold and timid networks move it as far.
        """
        self.eval()
        picture = self._tensor(clear_tissue[None]).requires_grad_()
        black, white = standardise(torch.tensor([0, WHITE])).tolist()
        for _ in range(self.settings.ascent_steps):
            objective = self(picture)[0, 1] - L2 * picture.square().sum()
            (slope,) = torch.autograd.grad(objective, picture)
            with torch.no_grad():
                picture.add_(slope / slope.norm().clamp(min=1e-12), alpha=ASCENT_RATE).clamp_(
                    black, white
                )
        return (picture.detach()[0] * IMAGENET_SPREAD + IMAGENET_MEAN).cpu().numpy()
