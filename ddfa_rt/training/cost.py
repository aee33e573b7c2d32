"""What a stage is trained to minimise."""

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt import geometry
from ddfa_rt.architecture import EXPRESSION, IDENTITY, PARAMETER_COUNT, SHAPE
from ddfa_rt.face_model import FaceModel

DEPTH_WEIGHT = 0.4
OUT_OF_REACH_MM = 75  # A start this far off shows too little of the face to learn from.
CONFIDENT_WITHIN_MM, CONFIDENCE_SOFTNESS_MM = 17, 3
GAPS = ([37, 38, 43, 44, 61, 62, 63], [41, 40, 47, 46, 67, 66, 65])  # Across the eyes and the mouth.


class Cost(nn.Module):
    """The paper's vertex distance, unsquared, plus terms for what vertex distance hardly notices: lids, lips and names."""

    mean: Tensor
    basis: Tensor

    def __init__(self, model: FaceModel, crop_mm: float) -> None:
        super().__init__()
        spread = np.linspace(0, len(model.anchor_vertices) - 1, 38).astype(int)
        points = model.surface_points(
            np.concatenate([model.landmark_vertices, model.anchor_vertices[spread]]),
            np.concatenate([model.landmark_weights, model.anchor_weights[spread]]),
        )
        self.register_buffer("mean", torch.tensor(points.mean))
        self.register_buffer("basis", torch.tensor(points.basis))
        self.crop_mm = crop_mm

    def forward(self, state: Tensor, change: Tensor, transform: Tensor, truth: Tensor, has_face: Tensor) -> tuple[Tensor, Tensor]:
        """Each sample's loss, and its mean landmark error in millimetres. `truth` is in the image, the rest in the crop."""
        fit = state + change[:, :PARAMETER_COUNT]
        raw = fit[:, EXPRESSION]
        # Below 0 is right for an action that is absent, since the update clamps it. That keeps resting faces at 0.
        expression = torch.where(truth[:, EXPRESSION] <= 0, raw.clamp(min=0), raw)
        head = self._in_head(torch.cat([fit[:, IDENTITY], expression], 1))
        true_head = self._in_head(truth[:, SHAPE])

        a, b = transform[:, 0, None], transform[:, 1, None]
        x, y, z = self._posed(truth[:, :4], true_head, truth[:, 4:6] - transform[:, 2:]).unbind(-1)
        scale = torch.hypot(a, b)
        wanted = torch.stack([(a * x + b * y) / scale, (a * y - b * x) / scale, z], -1) / scale[..., None]
        size = (truth[:, :4].square().sum(1, keepdim=True) / scale)[..., None]
        miss = (self._posed(fit[:, :4], head, fit[:, 4:6] * self.crop_mm) - wanted) / size
        distance = (miss * miss.new_tensor([1, 1, DEPTH_WEIGHT])).norm(dim=-1).mean(1)

        shape_miss = head - true_head
        detail = 0.3 * (shape_miss[:, 17:68] - shape_miss[:, 17:68].mean(1, keepdim=True)).norm(dim=-1).mean(1)
        detail = detail + 0.6 * (shape_miss[:, GAPS[0], 1] - shape_miss[:, GAPS[1], 1]).abs().mean(1)
        detail = detail + 6 * nn.functional.smooth_l1_loss(expression, truth[:, EXPRESSION], reduction="none", beta=0.1).mean(1)
        detail = detail + 0.3 * (fit[:, IDENTITY] - truth[:, IDENTITY]).square().mean(1)

        error = miss[:, :68, :2].detach().norm(dim=-1).mean(1)
        reachable = has_face & ((truth[:, 4:6] - transform[:, 2:]).norm(dim=1) < OUT_OF_REACH_MM * scale[:, 0] * size[:, 0, 0].clamp(max=1))
        reachable &= (size[:, 0, 0] > 0.35) & (size[:, 0, 0] < 2.5)
        right = has_face * torch.sigmoid((CONFIDENT_WITHIN_MM - error) / CONFIDENCE_SOFTNESS_MM)
        doubt = nn.functional.binary_cross_entropy_with_logits(change[:, PARAMETER_COUNT], right, reduction="none")
        # The logarithm stops the few hopeless samples from drowning the fine corrections.
        return reachable * (12 * torch.log1p(distance / 12) + detail) + 1.5 * doubt, error

    def _in_head(self, shape: Tensor) -> Tensor:
        return self.mean + (shape @ self.basis).unflatten(1, (-1, 3))

    @staticmethod
    def _posed(quaternion: Tensor, points: Tensor, shift: Tensor) -> Tensor:
        matrix = torch.stack(geometry.matrix_entries(*quaternion.unbind(1)), 1).unflatten(1, (3, 3))
        return points @ matrix.transpose(1, 2) + nn.functional.pad(shift, (0, 1))[:, None]
