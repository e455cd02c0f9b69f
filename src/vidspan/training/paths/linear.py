"""The linear classifier of a frozen path: discriminant analysis with a shrunken covariance.

It has a closed form, so folds cost little, and it carries over to new people and places about as
well as logistic regression does. On an encoder's features of whole videos the two are averaged.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from torch import Tensor

from vidspan.training.data.task import Task, with_background

_COVARIANCE_ROWS = 3000
# How much more a direction is distrusted if whole videos differ along it, as by their scene.
_BETWEEN_VIDEOS = 3.0
# Where classes take turns within one video, its scene cannot give them away, so less is needed.
_SHRINKAGE, _SEGMENT_SHRINKAGE = 0.4, 0.05
# Added to each variance, as a share of their mean, so that faint features count for little.
_FLOOR = 0.5
# The usual distance of a logit from the mean of its row. Logits that are weighed against how
# common each class is keep their own scale, up to a limit.
_SPREAD, _MOST_SPREAD = 2.0, 5.0
_NEVER_SEEN = -10.0
_UNSURE_WEIGHT, _GUESSES = 0.001, 2
_PENALTY, _LOGISTIC_STEPS = 1e-5, 25


@dataclass(frozen=True)
class Linear:
    weight: Tensor
    """(classes, features)."""
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """(..., features) to logits, (..., classes)."""
        return features @ self.weight.T + self.bias


@torch.no_grad()
def fit_linear(
    features: Tensor, targets: Tensor, videos: Tensor, task: Task, *, logistic: bool = False
) -> Linear:
    """From (rows, features), the task's targets, and each row's video as a number.

    A feature that is always zero costs no time, and gets no weight.
    """
    used = features.any(0) | ~features.any()
    features, targets = (features if used.all() else features[:, used]).float(), targets.float()
    videos = videos.unique(return_inverse=True)[1]
    # A label of a whole video is one example, however long the video is.
    shares = torch.ones(len(videos)) if task.from_segments else 1 / videos.bincount()[videos]
    shares /= shares.sum()
    mean = shares @ features
    shrinkage = _SEGMENT_SHRINKAGE if task.from_segments else _SHRINKAGE
    if task.multi_label and not task.competing:
        weight, bias = _each_against_the_rest(features - mean, targets, videos, shares, shrinkage)
    elif task.competing:
        weight, bias = _one_or_none(features - mean, targets, videos, shares, shrinkage)
    else:
        priors = not task.balance
        weight, bias = _one_of(features - mean, targets, videos, shares, shrinkage, priors)
        if logistic:
            other = _logistic(features - mean, targets, shares, task.balance)
            weight, bias = (weight + other.weight) / 2, (bias + other.bias) / 2
    every = weight.new_zeros(len(weight), len(used))
    every[:, used] = weight
    return Linear(every, bias - weight @ mean)


def _logistic(features: Tensor, targets: Tensor, shares: Tensor, balance: bool) -> Linear:
    """Logistic regression with a ridge, on centred features that it standardises."""
    deviation = (shares @ features.square()).sqrt()
    deviation += deviation.mean() / 100 + 1e-6
    rows = F.pad(features / deviation, (0, 1), value=1)
    if balance:
        shares = shares * (targets @ (1 / (shares @ targets).clamp(min=1e-12)))
    shares, ridge = shares / shares.sum(), _PENALTY * len(deviation)

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        weight = torch.from_numpy(values).float().reshape(targets.shape[1], -1)
        logs = (weight @ rows.T).log_softmax(0)
        loss = ridge * weight.square().sum() - (logs * targets.T).sum(0) @ shares
        slope = (logs.exp() - targets.T) * shares @ rows + 2 * ridge * weight
        return loss.item(), slope.double().numpy().ravel()

    first, options = np.zeros(targets.shape[1] * rows.shape[1]), {"maxfun": _LOGISTIC_STEPS}
    found = minimize(objective, first, method="L-BFGS-B", jac=True, options=options).x
    weight = torch.from_numpy(found).float().reshape(targets.shape[1], -1)
    return Linear(weight[:, :-1] / deviation, weight[:, -1])


def _one_or_none(
    features: Tensor, targets: Tensor, videos: Tensor, shares: Tensor, shrinkage: float
) -> tuple[Tensor, Tensor]:
    """Time without a label is shared between the background and the classes that are unknown.

    The first fit all but ignores that time, and each later one shares it as the last would.
    """
    targets, unlabelled = with_background(targets)
    rest = targets[:, -1:]
    unsure = unlabelled[:, :-1].any(1) & (rest[:, 0] > 0.5)
    first = shares * torch.where(unsure, _UNSURE_WEIGHT, 1)
    weight, bias = _one_of(features, targets, videos, first / first.sum(), shrinkage, True)
    for _ in range(_GUESSES if unsure.any() else 0):
        odds = (features @ weight.T + bias).masked_fill(~unlabelled, -torch.inf)
        guessed = torch.where(unlabelled, rest * odds.softmax(1), targets)
        weight, bias = _one_of(features, guessed, videos, shares, shrinkage, True)
    return weight[:-1] - weight[-1], bias[:-1] - bias[-1]


def _one_of(
    features: Tensor,
    targets: Tensor,
    videos: Tensor,
    shares: Tensor,
    shrinkage: float,
    priors: bool,
) -> tuple[Tensor, Tensor]:
    """Classes that exclude each other. Without `priors`, they are taken to be equally common."""
    sizes = shares @ targets
    seen = sizes > 0
    centres = (targets * shares[:, None]).T @ features / sizes.clamp(min=1e-12)[:, None]
    evened = shares * (targets @ torch.where(seen, 1 / sizes, 0))
    examples = videos * targets.shape[1] + targets.argmax(1)
    weight = _solve(features - targets @ centres, evened, examples, centres, shrinkage)
    bias = -(weight * centres).sum(1) / 2
    # Pooling over windows adds up logits, so no row may raise those of all classes alike.
    weight, bias = weight - weight[seen].mean(0), bias - bias[seen].mean()
    spread = (shares @ (features @ weight[seen].T).square()).mean().sqrt()
    scale = (_MOST_SPREAD / spread).clamp(max=1) if priors else _SPREAD / spread.clamp(min=1e-3)
    bias = bias * scale + ((sizes * seen.sum()).log() if priors else 0)
    return weight * scale * seen[:, None], torch.where(seen, bias, _NEVER_SEEN)


def _each_against_the_rest(
    features: Tensor, targets: Tensor, videos: Tensor, shares: Tensor, shrinkage: float
) -> tuple[Tensor, Tensor]:
    """Each class learns from the rows in which it is known. All share one covariance."""
    known = shares[:, None] * ~targets.isnan()
    known, targets = known / known.sum(0).clamp(min=1e-12), targets.nan_to_num()
    means = (known * targets).sum(0)
    sizes = means.clamp(1e-4, 1 - 1e-4)
    gaps = ((targets - means) * known).T @ features / (sizes * (1 - sizes))[:, None]
    weight = _solve(features, shares, videos, gaps, shrinkage)
    # The log-odds of two Gaussians along each class's direction, kept from growing without end.
    along, gap = features @ weight.T, (weight * gaps).sum(1)
    centre = (known * along).sum(0)
    within = (known * (along - centre).square()).sum(0) - sizes * (1 - sizes) * gap.square()
    slope = gap / (torch.maximum(within, gap.square() / (4 * _SPREAD)) + 1e-12)
    return weight * slope[:, None], sizes.logit() - slope * (centre + gap * (0.5 - sizes))


def _solve(
    residuals: Tensor, shares: Tensor, examples: Tensor, centres: Tensor, shrinkage: float
) -> Tensor:
    """`centres` over the covariance of `residuals`, whose rows fall into `examples`."""
    shares, examples = shares / shares.sum(), examples.unique(return_inverse=True)[1]
    sizes = examples.bincount(shares)
    sums = residuals.new_zeros(len(sizes), residuals.shape[1])
    sums.index_add_(0, examples, residuals * shares[:, None])
    weights = _BETWEEN_VIDEOS / sizes.clamp(min=1e-12)
    rows = torch.cat([_sample(residuals, shares), _sample(sums, weights)])
    variances = rows.square().sum(0)
    # The centres keep this above zero where every class has a single row.
    floor = _FLOOR * variances.mean() + 1e-3 * centres.square().mean() + 1e-12
    # In these units, the shrunken covariance is the identity plus `rows.T @ rows`.
    unit = (shrinkage * (variances + floor)).sqrt()
    rows, centres = rows * ((1 - shrinkage) ** 0.5 / unit), (centres / unit).T
    if len(rows) < rows.shape[1]:
        # Woodbury's identity gives the same from a smaller system.
        return (centres - rows.T @ _ridge(rows.T, rows @ centres)).T / unit
    return _ridge(rows, centres).T / unit


def _ridge(rows: Tensor, values: Tensor) -> Tensor:
    """`values` over the identity plus `rows.T @ rows`."""
    gram = rows.T @ rows
    gram.diagonal().add_(1)
    return torch.cholesky_solve(values, torch.linalg.cholesky(gram))


def _sample(rows: Tensor, weights: Tensor) -> Tensor:
    """An even sample if there are many, scaled to have about the same weighted sum of squares."""
    count = min(len(rows), _COVARIANCE_ROWS)
    some = torch.arange(count) * len(rows) // count
    return rows[some] * (weights[some] * (len(rows) / count)).sqrt()[:, None]
