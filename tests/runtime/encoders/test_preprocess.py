import numpy as np
import pytest

from dtamer.runtime.encoders.preprocess import preprocess, reduce, sample


@pytest.mark.parametrize("shape", [(1, 1), (96, 160), (160, 160), (161, 101), (480, 640)])
def test_any_frame_gives_the_grey_formula_at_the_middle_of_each_pixel(shape):
    frame = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    grey = (frame @ [77, 150, 29] // 256).astype(np.uint8)
    rows, columns = (((np.arange(160) + 0.5) * side / 160).astype(int) for side in shape)
    for given in (frame, np.asfortranarray(frame), frame[..., ::-1].copy()[..., ::-1], grey):
        result = preprocess(given)
        np.testing.assert_array_equal(result, grey[np.ix_(rows, columns)], strict=True)
        assert not np.shares_memory(result, given)


@pytest.mark.parametrize("shape", [(1, 1), (96, 160), (210, 160), (480, 641)])
@pytest.mark.parametrize("cropped", [False, True])
def test_an_encoder_gets_the_same_from_a_frame_as_from_its_recording(shape, cropped):
    frame = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    crop = (shape[0] // 9, shape[0], shape[1] // 5, shape[1]) if cropped else None
    kept = reduce(frame, crop)
    assert max(kept.shape) <= 160
    np.testing.assert_array_equal(preprocess(kept), preprocess(frame, crop))
    for given in (frame, np.asfortranarray(frame)):
        np.testing.assert_array_equal(sample(given, (50, 70), crop), sample(kept, (50, 70)))
    grey = sample(frame[..., 1], (50, 70), crop)
    np.testing.assert_array_equal(grey, sample(kept, (50, 70))[..., [1, 1, 1]], strict=True)
