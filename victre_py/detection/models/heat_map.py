"""A one-stage detector that a CPU can train: peaks of a heat map, each with a box."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import Conv2dNormActivation, clip_boxes_to_image, nms

from victre_py.detection.devices import MixedPrecision
from victre_py.detection.models.base import (
    MOST_MARKS,
    Detector,
    Found,
    grey_network,
    resnet_stem,
    standardise,
)
from victre_py.detection.presets import Preset

STRIDE = 8
CHANNELS = 96
TYPICAL_MASS_MM = 15.0
NARROWEST_PEAK_MM = 2.5
BOX_WEIGHT = 0.3
FAR_PIXELS = -1e4


class TwoScales(nn.Module):
    """Adds the context of a ResNet's third stage to the detail of its second."""

    def __init__(self, third_stage: nn.Module, fine_channels: int, coarse_channels: int) -> None:
        super().__init__()
        self.fine = Conv2dNormActivation(fine_channels, CHANNELS, 1)
        self.coarse = nn.Sequential(third_stage, Conv2dNormActivation(coarse_channels, CHANNELS, 1))
        self.blend = Conv2dNormActivation(CHANNELS, CHANNELS, 3)

    def forward(self, maps: Tensor) -> Tensor:
        context = F.interpolate(self.coarse(maps), scale_factor=2.0)
        return self.blend(self.fine(maps) + context)


class HeatMapDetector(Detector):
    def __init__(self, preset: Preset, pretrained: bool) -> None:
        super().__init__(preset)
        resnet = grey_network(preset.backbone, pretrained)
        channels = [stage["num_chs"] for stage in resnet.feature_info[2:4]]
        self.body = MixedPrecision(*resnet_stem(resnet), TwoScales(resnet.layer3, *channels))
        # A cell's logit, the way to its mass's centre, and that mass's log width and height.
        self.head = nn.Conv2d(CHANNELS, 5, 1)
        self.typical_side = TYPICAL_MASS_MM / preset.pixel_mm
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([-4.5, 0, 0, 0, 0]))

    def _features(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        padded = F.pad(images, (0, -width % (2 * STRIDE), 0, -height % (2 * STRIDE)))
        return self.body(standardise(padded)[:, None])

    def loss(self, images: list[Tensor], boxes: list[Tensor]) -> Tensor:
        outputs = self.head(self._features(torch.stack(images))).movedim(1, -1)
        cells = _cell_centres(outputs)
        targets = self._targets(cells, boxes)
        heat = targets[..., 0]
        presence = F.binary_cross_entropy_with_logits(outputs[..., 0], heat, reduction="none")
        outline = F.smooth_l1_loss(outputs[..., 1:], targets[..., 1:], reduction="none", beta=0.1)
        return (presence + BOX_WEIGHT * heat * outline.sum(-1)).sum() / (10 * len(images))

    def _targets(self, cells: Tensor, own_boxes: list[Tensor]) -> Tensor:
        """What `head` should say at each cell, of the mass that is hottest there."""
        # Each image gets as many boxes as any, and one at least: the rest are too far to be hot.
        far = cells.new_full((1, 4), FAR_PIXELS, dtype=torch.float32)
        boxes = pad_sequence([*own_boxes, far], True, FAR_PIXELS)[:-1, None, None]
        sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-3)
        ways = (boxes[..., :2] + sides / 2) - cells[:, :, None]
        spreads = (0.2 * sides).clamp(min=NARROWEST_PEAK_MM / self.preset.pixel_mm)
        heat = torch.exp(-0.5 * (ways / spreads).square().sum(-1, keepdim=True))
        sizes = (sides / self.typical_side).log().expand_as(ways)
        each = torch.cat([heat, ways / self.typical_side, sizes], -1)
        return each.take_along_dim(heat.argmax(3, keepdim=True), 3)[..., 0, :]

    def find(self, image: Tensor) -> Found:
        features = self._features(image[None])
        outputs = self._mean_over_flips(image, self.head(features)[0])
        logits = outputs[0]
        peaks = logits == F.max_pool2d(logits[None], 3, 1, 1)[0]
        at_peaks = outputs.movedim(0, -1)[peaks]
        centres = _cell_centres(outputs.movedim(0, -1))[peaks]
        centres = centres + at_peaks[:, 1:3] * self.typical_side
        halves = at_peaks[:, 3:].clamp(-3, 3).exp() * self.typical_side / 2
        boxes = torch.cat([centres - halves, centres + halves], 1)
        boxes = clip_boxes_to_image(boxes, (image.shape[0], image.shape[1]))
        scores = at_peaks[:, 0].sigmoid()
        kept = nms(boxes, scores, self.preset.final_nms)[:MOST_MARKS]
        return Found(boxes[kept], scores[kept], features[0].movedim(0, -1)[peaks][kept])

    def _mean_over_flips(self, image: Tensor, upright: Tensor) -> Tensor:
        """Averages `head` over the image's four mirror images."""
        rows, columns = upright.shape[1:]
        # Cells sit on every eighth pixel from the first. Mirroring about the middle cell,
        # rather than the middle pixel, lays them on each other.
        height, width = (rows - 1) * STRIDE + 1, (columns - 1) * STRIDE + 1
        spanned = F.pad(image, (0, width - image.shape[1], 0, height - image.shape[0]))
        total = upright.clone()
        for axes in ([-1], [-2], [-1, -2]):
            outputs = self.head(self._features(spanned.flip(axes)[None]))[0].flip(axes)
            outputs[[-axis for axis in axes]] *= -1
            total += outputs
        return total / 4


def _cell_centres(outputs: Tensor) -> Tensor:
    """The x and y, in pixels, of each cell of a [..., row, column, channel] map."""
    y, x = (torch.arange(count, device=outputs.device) for count in outputs.shape[-3:-1])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1) * STRIDE + 0.5
