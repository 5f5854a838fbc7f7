import numpy as np
import pytest

from smmseg import SegmentSettings
from smmseg.errors import SettingsError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bta": 3}, "unknown setting 'bta'; did you mean 'beta'"),
        ({"K": 3}, "did you mean 'classes'"),
        ({"classes": 1}, "a whole number from 2 to 64 or auto, not 1"),
        ({"classes": True}, "not True"),
        ({"method": "gmn"}, "did you mean 'gmm'"),
        ({"beta": float("nan")}, "not nan"),
        ({"means": [1, float("inf")]}, "a list of numbers"),
        ({"mrf_size": 4}, "must be odd"),
    ],
)
def test_a_bad_setting_is_refused_by_name(changes, message):
    with pytest.raises(SettingsError, match=message):
        SegmentSettings().updated(changes)


def test_numpy_values_become_plain_ones():
    settings = SegmentSettings(classes=np.int64(2), means=np.array([1, 2]))
    assert settings == SegmentSettings(classes=2, means=(1.0, 2.0))
    assert type(settings.classes) is int
