"""What a stage is trained to minimise: the paper's four costs, and the blend that the shipped model uses."""

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.base import geometry
from ddfa_rt.morphable.face_model import BLINKS, FaceModel
from ddfa_rt.morphable.layout import EXPRESSION, IDENTITY, PARAMETER_COUNT, SHAPE
from ddfa_rt.training.labels.quadratic import minimise_in_unit_box
from ddfa_rt.training.learners.settings import CostSettings

GAPS = ([37, 38, 43, 44, 61, 62, 63], [41, 40, 47, 46, 67, 66, 65])  # Across the eyes and the mouth.


def in_crop(truth: Tensor, transform: Tensor, state: Tensor, crop_mm: float) -> Tensor:
    """Parameters of the image in each crop's frame, the quaternion with the sign nearer to the state's."""
    a, b, x, y = transform.unbind(1)
    scale, half = torch.hypot(a, b), torch.atan2(b, a) / 2
    c, s = half.cos() / scale.sqrt(), half.sin() / scale.sqrt()
    w, i, j, k = truth[:, :4].unbind(1)
    quaternion = torch.stack([c * w + s * k, c * i + s * j, c * j - s * i, c * k - s * w], 1)
    quaternion = quaternion * torch.where((quaternion * state[:, :4]).sum(1, keepdim=True) < 0, -1, 1)
    dx, dy = truth[:, 4] - x, truth[:, 5] - y
    shift = torch.stack([a * dx + b * dy, a * dy - b * dx], 1) / (crop_mm * scale[:, None] ** 2)
    return torch.cat([quaternion, shift, truth[:, SHAPE]], 1)


class Cost(nn.Module):
    """Each named cost takes (N, 257) fits and goals in the crop's frame, and gives (N,)."""

    mean: Tensor
    basis: Tensor

    def __init__(self, model: FaceModel, crop_mm: float, settings: CostSettings) -> None:
        super().__init__()
        spread = np.linspace(0, len(model.anchor_vertices) - 1, settings.extra_points).astype(int)
        points = model.surface_points(
            np.concatenate([model.landmark_vertices, model.anchor_vertices[spread]]),
            np.concatenate([model.landmark_weights, model.anchor_weights[spread]]),
        )
        self.register_buffer("mean", torch.tensor(points.mean))
        self.register_buffer("basis", torch.tensor(points.basis))
        self.crop_mm, self.settings = crop_mm, settings

    def forward(
        self, state: Tensor, change: Tensor, transform: Tensor, truth: Tensor, has_face: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each sample's loss, and its mean landmark error in mm. `truth` is in the image, the rest in the crop."""
        fit, goal = state + change[:, :PARAMETER_COUNT], in_crop(truth, transform, state, self.crop_mm)
        size = _scale(goal)
        with torch.no_grad():
            error = (self.vertices(fit) - self.vertices(goal))[:, :68, :2].norm(dim=-1).mean(1) / size
        reachable = (
            has_face
            & (self.crop_mm * goal[:, 4:6].norm(dim=1) < self.settings.out_of_reach_mm * size.clamp(max=1))
            & (size > self.settings.reachable_sizes[0])
            & (size < self.settings.reachable_sizes[1])
        )
        right = has_face * torch.sigmoid(
            (self.settings.confident_within_mm - error) / self.settings.confidence_softness_mm
        )
        doubt = nn.functional.binary_cross_entropy_with_logits(change[:, PARAMETER_COUNT], right, reduction="none")
        fitting = getattr(self, self.settings.name)(fit[reachable], goal[reachable])
        if self.settings.name != "blend":
            fitting = fitting * (self.settings.paper_cost_size / fitting.detach().mean())
        loss = torch.where(has_face, self.settings.face_weight, self.settings.no_face_weight) * doubt
        return loss.index_put((reachable,), fitting, accumulate=True), error

    def in_head(self, parameters: Tensor) -> Tensor:
        return self.mean + (parameters[..., SHAPE] @ self.basis).unflatten(-1, (-1, 3))

    def vertices(self, parameters: Tensor, head: Tensor | None = None) -> Tensor:
        """The paper's V(p), with depth kept: (..., P, 3) millimetres of the crop."""
        turned = (self.in_head(parameters) if head is None else head) @ _matrix(parameters).mT
        return turned + nn.functional.pad(parameters[..., 4:6] * self.crop_mm, (0, 1))[..., None, :]

    def pdc(self, fit: Tensor, goal: Tensor) -> Tensor:
        """Equation 8."""
        return (fit - goal).square().sum(1)

    def vdc(self, fit: Tensor, goal: Tensor) -> Tensor:
        """Equation 9."""
        return (self.vertices(fit) - self.vertices(goal))[..., :2].square().sum((1, 2))

    def wpdc(self, fit: Tensor, goal: Tensor) -> Tensor:
        """Equation 10."""
        return (self.importance(fit, goal) * (fit - goal).square()).sum(1)

    def owpdc(self, fit: Tensor, goal: Tensor) -> Tensor:
        """Equation 12."""
        return (self.priority(fit, goal) * (fit - goal).square()).sum(1)

    def blend(self, fit: Tensor, goal: Tensor) -> Tensor:
        """Vertex distance, unsquared, and terms for what it hardly notices: lids, lips, and which action moved them."""
        settings = self.settings
        # Below 0 is right for an action that is absent, since the update clamps it. That keeps resting faces at 0.
        expression = torch.where(goal[:, EXPRESSION] <= 0, fit[:, EXPRESSION].clamp(min=0), fit[:, EXPRESSION])
        head, true_head = self.in_head(torch.cat([fit[:, : EXPRESSION.start], expression], 1)), self.in_head(goal)
        miss = (self.vertices(fit, head) - self.vertices(goal, true_head)) * fit.new_tensor(
            [1, 1, settings.depth_weight]
        )
        distance = miss.norm(dim=-1).mean(1) / _scale(goal)
        inner = (head - true_head)[:, 17:68]
        heights = (head - true_head)[..., 1]
        return (
            settings.hopeless_mm * torch.log1p(distance / settings.hopeless_mm)
            + settings.inner_weight * (inner - inner.mean(1, keepdim=True)).norm(dim=-1).mean(1)
            + settings.gap_weight * (heights[:, GAPS[0]] - heights[:, GAPS[1]]).abs().mean(1)
            + settings.expression_weight
            * nn.functional.smooth_l1_loss(expression, goal[:, EXPRESSION], reduction="none", beta=0.1).mean(1)
            + settings.blink_weight * (expression - goal[:, EXPRESSION])[:, BLINKS].abs().mean(1)
            + settings.identity_weight * (fit - goal)[:, IDENTITY].square().mean(1)
        )

    @torch.no_grad()
    def importance(self, fit: Tensor, goal: Tensor) -> Tensor:
        """Equation 11: how far the vertices move when one parameter alone is wrong, over the largest."""
        moves = self._jacobian(goal).norm(dim=2) * (fit - goal).abs()  # Exact for all but the quaternion.
        degraded = goal[:, None].repeat(1, 4, 1)
        degraded.diagonal(dim1=1, dim2=2).copy_(fit[:, :4])
        head = self.in_head(goal)[:, None]
        moves[:, :4] = (
            (self.vertices(degraded, head) - self.vertices(goal[:, None], head))[..., :2].flatten(2).norm(dim=2)
        )
        return moves / moves.amax(1, keepdim=True).clamp(min=1e-12)

    @torch.no_grad()
    def priority(self, fit: Tensor, goal: Tensor) -> Tensor:
        """Equation 15, whose linear term is -2 and not the printed +2."""
        gap = goal - fit
        effects = self._jacobian(goal) * gap[..., None]
        overlap = effects @ effects.mT
        curvature = overlap + torch.diag_embed(
            self.settings.owpdc_penalty * self.vdc(fit, goal)[:, None] * gap.square()
        )
        problems = zip(curvature.cpu().numpy(), overlap.sum(1).cpu().numpy(), strict=True)
        return fit.new_tensor(np.array([minimise_in_unit_box(matrix, pull, 20) for matrix, pull in problems])).reshape(
            fit.shape
        )

    def _jacobian(self, goal: Tensor) -> Tensor:
        """(N, 257, 2 P): how the vertices' x and y move with each parameter."""
        head, steps = self.in_head(goal)[:, None], torch.eye(6, PARAMETER_COUNT, device=goal.device)
        # V is quadratic in the pose, so a central difference is exact.
        posed = (self.vertices(goal[:, None] + steps, head) - self.vertices(goal[:, None] - steps, head))[..., :2] / 2
        shaped = (self.basis.reshape(-1, 3) @ _matrix(goal)[:, :2].mT).reshape(
            len(goal), len(self.basis), 2 * len(self.mean)
        )
        return torch.cat([posed.flatten(2), shaped], 1)


def _matrix(parameters: Tensor) -> Tensor:
    return torch.stack(geometry.matrix_entries(*parameters[..., :4].unbind(-1)), -1).unflatten(-1, (3, 3))


def _scale(parameters: Tensor) -> Tensor:
    return parameters[:, :4].square().sum(1)
