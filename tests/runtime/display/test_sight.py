"""The places over the picture, and the shares."""

import numpy as np
import pytest

from dtamer.runtime.display.picture import INKS, draw_sight
from dtamer.runtime.display.status import shares


@pytest.mark.parametrize(
    "shape, crop",
    [((30, 40), None), ((210, 160, 3), (50, 210, 0, 160)), ((1080, 1920, 3), (0, 900, 300, 900))],
)
def test_a_ring_is_centred_on_each_place_that_is_there(shape, crop):
    frame = np.full(shape, 100, np.uint8)
    places = np.float32([[0.1, 0, 0], [0.9, -0.25, 0.1], [1, 0.5, -0.5]])
    picture = draw_sight(frame, crop, places, np.zeros((0, 0)))
    top, bottom, left, right = crop or (0, shape[0], 0, shape[1])
    wanted = np.array([top + 0.25 * (bottom - top), left + 0.6 * (right - left)]) / shape[:2]
    found = np.argwhere((picture == INKS[1]).all(2)).mean(0) / picture.shape[:2]
    assert found == pytest.approx(wanted, abs=0.01)
    assert not (picture == INKS[0]).all(2).any() and (frame == 100).all()


@pytest.mark.parametrize("shape, crop", [((60, 60), None), ((420, 400, 3), (20, 420, 0, 400))])
def test_the_picture_fades_smoothly_away_from_what_is_attended_to(shape, crop):
    frame = np.full(shape, 200, np.uint8)
    picture = draw_sight(frame, crop, np.zeros((0, 3)), np.float32([[0, 0, 1], [0, np.nan, 0]]))
    assert picture[30, -1] == pytest.approx([200] * 3, abs=1) and (frame == 200).all()
    assert [*picture[30, 0], *picture[-1, -1]] == pytest.approx([60] * 6, abs=1)
    assert abs(np.diff(picture[30, :, 0].astype(int))).max() <= 2


def test_shares_are_even_when_untaught_and_do_not_grow_with_a_learners_scale():
    assert shares([1e-3, 0, 0, 0]) == pytest.approx([0.25] * 4, abs=0.01)
    assert shares([35, -7, 0]) == pytest.approx(shares([5, -1, 0]))
    assert shares([0.6, -0.6])[0] > 0.99 and shares([np.nan, 0]).tolist() == [0.5, 0.5]


def test_a_policys_chances_are_shown_as_they_are():
    for chances in np.random.default_rng(0).dirichlet([0.3] * 6, 100).astype(np.float32):
        np.testing.assert_array_equal(shares(chances), chances)
    assert shares([2, -1]) == pytest.approx(shares([4, -2]))
