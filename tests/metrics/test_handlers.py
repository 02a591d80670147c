import pytest
import torch
from monai.engines import SupervisedEvaluator

from vessel_monai.metrics import CCRMetric, VesselMetric, VesselMetricHandler


def bar(*columns):
    mask = torch.zeros(1, 1, 3, 8)
    mask[..., 1, list(columns)] = 1
    return mask


def test_an_evaluator_counts_false_vessels_on_an_empty_frame():
    batches = [{"image": bar(1, 2), "label": bar(1, 2)}, {"image": bar(1, 5), "label": bar()}]
    evaluator = SupervisedEvaluator(
        "cpu",
        batches,
        torch.nn.Identity(),
        epoch_length=2,
        key_val_metric={"dice": VesselMetricHandler("dice")},
        additional_metrics={"hd95": VesselMetricHandler("hd95", spacing=(2, 1)), "ccr": VesselMetricHandler("ccr")},
    )
    evaluator.run()
    assert evaluator.state.metrics == {"dice": 0.5, "hd95": 5.0, "ccr": 1.0}
    assert evaluator.state.metric_details["dice"].tolist() == [[1.0], [0.0]]


@pytest.mark.parametrize("term, expected", [(None, 3), ("intersection", 2), ("union", 1)])
def test_ccr_terms_tell_breaks_from_specks(term, expected):
    assert CCRMetric(term)(bar(0, 2, 4, 7), bar(0, 1, 2, 3, 4)).item() == expected


def test_one_hot_masks_can_leave_out_the_background():
    prediction, label = (torch.cat([1 - mask, mask], dim=1) for mask in (bar(1), bar(1, 2, 3)))
    metric = VesselMetric("recall", include_background=False)
    metric(prediction, label)
    assert metric.aggregate().item() == pytest.approx(1 / 3)
