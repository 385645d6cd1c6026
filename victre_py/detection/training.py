"""Trains a detector into a folder, from where an earlier run stopped."""

import json
import math
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch.utils.data import DataLoader

from victre_py.dataset.disk import sha256_of
from victre_py.detection.batches import Batches
from victre_py.detection.checkpoints import Checkpoint
from victre_py.detection.coco import Mammogram
from victre_py.detection.devices import choose_device, gradient_scaler
from victre_py.detection.folders import claimed, fingerprint, write_json
from victre_py.detection.inference import detect
from victre_py.detection.models.base import Detector
from victre_py.detection.models.files import (
    build_detector,
    load_detector,
    model_path,
    save_detector,
)
from victre_py.detection.presets import PRESETS, Preset
from victre_py.detection.progress import progress
from victre_py.detection.scoring.froc import REFERENCE_RATE, sensitivity
from victre_py.detection.scoring.matching import match
from victre_py.detection.splits import refuse_shared_patients, split_by_patient
from victre_py.errors import VictreError
from victre_py.resources import usable_cores

HISTORY_NAME = "history.json"
CHECKPOINT_NAME = "checkpoint.pt"
WARM_UP_SHARE = 0.05
LARGEST_GRADIENT = 10.0
GPU_LOADERS = 4

History = list[dict[str, Any]]


def train(
    out: Path,
    images: list[Mammogram],
    validation: list[Mammogram] | None = None,
    preset: Preset = PRESETS["small"],
    seed: int = 0,
    start_from: Path | None = None,
    device: str = "auto",
) -> History:
    """Writes `out/model.safetensors`, and returns the loss and sensitivity at each validation.

    The model is the one that did best on the validation images, or the last if there are none.
    The images have been through `pixels.checked`.
    """
    if validation is None:
        images, validation = split_by_patient(images, preset.validation_share, seed)
    refuse_shared_patients(training=images, validation=validation)
    if not any(image.masses for image in images):
        raise VictreError("the training images hold no mass")
    if validation and not any(image.masses for image in validation):
        raise VictreError("the validation images hold no mass")
    processor = choose_device(device)
    # Before the folder is claimed, so that missing weights leave nothing behind.
    detector = _starting_detector(preset, seed, start_from).to(processor)
    with claimed(
        out,
        **preset.model_dump(),
        seed=seed,
        training_images=fingerprint(images),
        validation_images=fingerprint(validation),
        start_from=start_from and sha256_of(model_path(start_from)),
    ):
        if not (out / HISTORY_NAME).exists():
            history = _fit(detector, Batches(images, preset, seed), validation, out, processor)
            write_json(out / HISTORY_NAME, history)
        (out / CHECKPOINT_NAME).unlink(missing_ok=True)
        return json.loads((out / HISTORY_NAME).read_bytes())


def _starting_detector(preset: Preset, seed: int, start_from: Path | None) -> Detector:
    torch.manual_seed(seed)
    detector = build_detector(preset, preset.pretrained and start_from is None)
    if start_from is not None:
        earlier = load_detector(start_from)
        for name in ("architecture", "backbone"):
            theirs, ours = getattr(earlier.preset, name), getattr(preset, name)
            if theirs != ours:
                raise VictreError(f"{start_from} has the {name} {theirs}, and this run {ours}")
        detector.load_state_dict(earlier.state_dict())
    return detector


def _optimiser(detector: Detector) -> torch.optim.Optimizer:
    if detector.preset.optimiser == "sgd":
        return torch.optim.SGD(detector.parameters(), momentum=0.9)
    return torch.optim.AdamW(detector.parameters(), weight_decay=0.05, fused=True)


def learning_rate(preset: Preset, step: int) -> float:
    if preset.optimiser == "sgd":
        return preset.learning_rate
    warmth = min(1.0, (step + 1) / (WARM_UP_SHARE * preset.steps))
    return preset.learning_rate * warmth * (1 + math.cos(math.pi * step / preset.steps)) / 2


def _fit(
    detector: Detector,
    batches: Batches,
    validation: list[Mammogram],
    out: Path,
    device: torch.device,
) -> History:
    preset = detector.preset
    optimiser, scaler = _optimiser(detector), gradient_scaler(device)
    checkpoint = Checkpoint(out / CHECKPOINT_NAME, model=detector, optimiser=optimiser)
    state = checkpoint.restore(step=0, losses=[], history=[])
    losses, history, steps = state["losses"], state["history"], range(state["step"], preset.steps)
    stages = range(1, preset.validations + 1)
    validation_steps = {math.ceil(preset.steps * stage / preset.validations) for stage in stages}
    on_gpu = device.type == "cuda"
    workers = min(GPU_LOADERS, usable_cores() - 1) if on_gpu else 0
    loader = DataLoader(batches, None, sampler=steps, num_workers=workers, pin_memory=on_gpu)
    counted = progress(steps, "Training", steps.start, lambda: _recent_loss(losses))
    for step, batch in zip(counted, loader, strict=True):
        torch.manual_seed(batches.seed * preset.steps + step)
        optimiser.param_groups[0]["lr"] = learning_rate(preset, step)
        losses.append(descend(detector.train().loss(*batch.on(device)), optimiser, scaler))
        if step + 1 in validation_steps:
            history.append({"step": step + 1, "loss": fmean(losses)})
            losses.clear()
            _keep_if_best(detector, validation, history, out)
        if step + 1 in validation_steps or checkpoint.due:
            checkpoint.save(step=step + 1, losses=losses, history=history)
    return history


def _recent_loss(losses: list[float]) -> str:
    return f"loss {fmean(losses[-100:]):.3f}" if losses else ""


def descend(
    loss: torch.Tensor, optimiser: torch.optim.Optimizer, scaler: torch.GradScaler
) -> float:
    if not math.isfinite(value := loss.item()):
        raise VictreError("training diverged: the loss is not finite")
    optimiser.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimiser)
    torch.nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], LARGEST_GRADIENT)
    scaler.step(optimiser)
    scaler.update()
    return value


def _keep_if_best(
    detector: Detector, validation: list[Mammogram], history: History, out: Path
) -> None:
    latest = history[-1]
    if validation:
        outcomes = match(validation, detect(detector, validation))
        latest["sensitivity"] = sensitivity(outcomes, REFERENCE_RATE)
    if not validation or latest["sensitivity"] == max(entry["sensitivity"] for entry in history):
        for entry in history:
            entry["kept"] = entry is latest
        save_detector(detector, out)
    else:
        latest["kept"] = False
