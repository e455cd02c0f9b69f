import pytest
import torch

from vidspan.models.heads.temporal import TemporalHead


def _head(**options):
    torch.manual_seed(0)
    return TemporalHead(5, 3, [3, 6, 7], features=4, channels=16, members=2, **options).eval()


@pytest.mark.parametrize(("whole_video", "seen"), [(False, range(13, 48)), (True, range(60))])
def test_a_window_depends_on_exactly_its_span(whole_video, seen):
    head, vectors = _head(smoothing=3, whole_video=whole_video), torch.rand(1, 5, 60)
    head(vectors.requires_grad_())[0, :, 30].sum().backward()
    assert vectors.grad[0].any(0).nonzero().ravel().tolist() == [*seen]
    assert head.geometry.span == 35


def test_what_lies_past_a_clip_in_a_batch_changes_nothing():
    head, vectors = _head(smoothing=3, whole_video=True), torch.randn(2, 5, 40)
    together = head(vectors, torch.tensor([40, 23]))
    torch.testing.assert_close(together[1:, :, :23], head(vectors[1:, :, :23]))


def test_training_on_every_third_window_is_the_same_network():
    head, rows = TemporalHead(5, 3, [3, 6], features=4, channels=8).eval(), torch.randn(1, 30, 4)
    *_, every = head.depths(rows, torch.tensor([30]))
    *_, some = head.depths(rows[:, 1::3], torch.tensor([10]), 3)
    torch.testing.assert_close(some, every[:, :, 1::3])
