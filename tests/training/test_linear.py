import pytest
import torch
import torch.nn.functional as F

from vidspan.training.data.task import Kind, Task
from vidspan.training.paths.linear import fit_linear

CLASSES = ("a", "b", "c")
ONE_LABEL = Task(CLASSES)
MULTI_LABEL = Task(CLASSES, Kind.MANY_LABELS)
COMPETING = Task(CLASSES, Kind.EXCLUSIVE_SEGMENTS)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def examples(task, rows, strength=5.0):
    """Each class shows in one of twenty features, which have unlike offsets and units."""
    if task == MULTI_LABEL:
        targets = (torch.rand(rows, 3) < 0.3).float()
    else:
        targets = F.one_hot(torch.arange(rows) % (3 + task.competing))[:, :3].float()
    features = torch.randn(rows, 20) + strength * F.pad(targets, (0, 17))
    return features * torch.linspace(0.3, 3, 20) + 7, targets


@pytest.mark.parametrize("task", [ONE_LABEL, MULTI_LABEL, COMPETING])
def test_it_learns_every_kind_of_task(task):
    linear = fit_linear(*examples(task, 300), torch.arange(300) // 5, task)
    features, targets = examples(task, 500)
    assert task.score(linear(features), targets) > 0.97
    assert task.losses(linear(features), targets).mean() < 0.25


@pytest.mark.parametrize("task", [MULTI_LABEL, COMPETING])
def test_useless_features_give_how_common_each_class_is(task):
    features, targets = examples(task, 6000, strength=0)
    logits = fit_linear(features, targets, torch.arange(6000) // 5, task)(features)
    found = F.pad(logits, (0, 1)).softmax(1)[:, :3] if task.competing else logits.sigmoid()
    torch.testing.assert_close(found.mean(0), targets.mean(0), atol=0.02, rtol=0)


def test_a_rare_class_is_not_outvoted_unless_balance_is_off():
    features, targets = examples(ONE_LABEL, 3000, strength=1.5)
    kept = (targets[:, 0] == 0) | (torch.arange(3000) < 300)

    def recall(task):
        linear = fit_linear(features[kept], targets[kept], kept.nonzero()[:, 0], task)
        return (linear(features[::3]).argmax(1) == 0).float().mean()

    assert recall(ONE_LABEL) > 0.6 > 0.4 > recall(Task(CLASSES, balance=False))


def test_what_differs_between_videos_is_trusted_less_than_what_differs_within_them():
    videos = torch.arange(4000) // 20
    signs = (videos % 2 * 2.0 - 1)[:, None]
    features = signs + torch.stack([torch.randn(4000), torch.randn(200)[videos]], 1)
    weight = fit_linear(features, F.one_hot(videos % 2), videos, Task(("a", "b"))).weight[1]
    assert weight[0] > 2 * weight[1] > 0


def test_a_long_video_counts_as_much_as_a_short_one():
    features, targets = examples(ONE_LABEL, 30)
    rows = torch.tensor([*range(30), *[0] * 200])
    once = fit_linear(features, targets, torch.arange(30), ONE_LABEL)
    often = fit_linear(features[rows], targets[rows], rows, ONE_LABEL)
    torch.testing.assert_close(often(features), once(features), atol=1e-3, rtol=0)


@pytest.mark.parametrize("task", [ONE_LABEL, MULTI_LABEL, COMPETING])
@pytest.mark.parametrize("features", [torch.eye(2, 50), torch.ones(2, 50)])
def test_two_rows_and_a_class_without_any_give_finite_logits(task, features):
    logits = fit_linear(features, torch.eye(2, 3), torch.arange(2), task)(features)
    assert logits.isfinite().all()
    assert (logits[:, 2] < logits.diag()).all()
