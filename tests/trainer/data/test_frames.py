"""What `dtamer pretrain --frames` takes."""

import json
import os
import sys
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from dtamer.trainer.data import arrays
from dtamer.trainer.data.frames import read_frames

GREY = np.full((40, 60), 100, np.uint8)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my främes").mkdir()
    return Path("my främes")


def read(path):
    """Each frame's mean, each frame's clip, and what was wrong with each skipped file."""
    footage, skipped = read_frames(path, Path("scratch"))
    assert footage.frames.shape[1:] == (160, 160) and not os.listdir("scratch")
    causes = {name: cause for cause, names in skipped.items() for name in names}
    return footage.frames.mean((1, 2)).tolist(), footage.clips.tolist(), causes


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[(f"a.{kind}", "RGB") for kind in ("JPG", "jpeg", "Png", "bmp", "webp", "tif", "avif")],
        *[("a.gif", "P"), ("a.jpg", "CMYK"), ("a.png", "LA"), ("a.png", "RGBA"), ("a.pgm", "L")],
    ],
)
def test_any_usual_image_keeps_its_brightness(name, mode, folder):
    Image.fromarray(GREY).convert(mode).save(folder / name)
    assert read(folder) == (pytest.approx([100], abs=2), [0], {})


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("shape", [(40, 60), (40, 60, 3)])
def test_sixteen_bits_are_scaled(name, shape, folder):
    cv2.imwrite(name, np.full(shape, 100 * 257, np.uint16))
    assert read(Path(name))[0] == [100]


def test_what_is_transparent_is_grey_whatever_colour_it_hides(folder):
    Image.new("RGBA", (40, 40), (255, 0, 0, 0)).save(folder / "a.png")
    assert read(folder)[0] == [128]


def test_a_photo_is_turned_upright(folder):
    sideways, exif = np.zeros((1500, 2000), np.uint8), Image.Exif()
    sideways[:, :1000], exif[0x0112] = 255, 6  # turn it clockwise, so the left becomes the top
    Image.fromarray(sideways).save(folder / "IMG_1.JPG", exif=exif)
    [frame] = read_frames(folder, Path("scratch"))[0].frames
    assert frame[:70].min() > 250 and frame[90:].max() < 5


def test_images_come_in_natural_order_and_a_clip_ends_where_they_do_not_follow(folder):
    (folder / "more").mkdir()
    for name, level, size in [
        ("frame1.png", 10, (64, 48)),
        ("Frame2.bmp", 20, (64, 48)),
        ("frame10", 30, (64, 48)),
        ("frame11.png", 200, (64, 48)),
        ("frame12.png", 201, (9000, 20)),
        ("more/frame1.png", 202, (9000, 20)),
    ]:
        Image.new("L", size, level).save(folder / name, "BMP" if "bmp" in name else "PNG")
    assert read(folder) == ([10, 20, 30, 200, 201, 202], [0, 0, 0, 1, 2, 3], {})


def test_each_stray_file_is_named_and_the_rest_are_read(folder):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    Image.fromarray(noise).save(folder / "whole.jpg")
    (folder / "cut.jpg").write_bytes((folder / "whole.jpg").read_bytes()[:900])
    for name in ("notes.txt", ".DS_Store", "bad.npy", "bad.npz", "bad.mp4"):
        (folder / name).write_text("words")
    (folder / "empty.jpg").touch()
    (folder / "gone.png").symlink_to("nowhere")
    (folder / "loop").symlink_to(".")
    np.save(folder / "none.npy", np.zeros((0, 32, 32), np.uint8))
    np.save(folder / "pickled.npy", np.array([{}]))
    np.save(folder / "nan.npy", np.full((2, 32, 32), np.nan))
    np.savez(folder / "none.npz")
    levels, _, skipped = read(folder)
    assert len(levels) == 1 and set(skipped) == set(os.listdir(folder)) - {"whole.jpg"}
    assert (skipped["empty.jpg"], skipped["cut.jpg"]) == ("empty", "cut short or damaged")


@pytest.mark.parametrize(("name", "codec", "rate"), [("a.AVI", "MJPG", 40), ("a.mp4", "mp4v", 60)])
def test_a_video_is_thinned_to_twenty_frames_a_second(name, codec, rate, folder, film):
    levels, clips, skipped = read(film(folder / name, rate, rate, codec))
    red = 2 * np.arange(0, rate, rate // 20)
    assert levels == pytest.approx(0.3 * red, abs=4) and clips == [0] * 20 and not skipped


def test_a_video_that_is_cut_short_is_named_and_its_start_is_kept(folder, film):
    path = film(folder / "a.avi", 100, 20)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    levels, _, skipped = read(path)
    assert 10 < len(levels) < 60 and "cut short" in skipped["a.avi"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_video_whose_name_would_crash_opencv_is_skipped(folder, film):
    (folder / "caf\udce9.avi").write_bytes(film(folder / "a.avi", 3, 20).read_bytes())
    levels, _, skipped = read(folder)
    assert len(levels) == 3 and "not UTF-8" in skipped["caf\udce9.avi"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shape", "dtype", "white"),
    [
        ((3, 32, 48), "u1", 255),
        ((3, 32, 48, 3), "i8", 255),
        ((3, 3, 32, 48), "f4", 1),
        ((3, 32, 48, 1), "f2", 1),
        ((3, 32, 48), "u2", 4095),
        ((3, 32, 48, 3), ">u2", 65535),
    ],
)
def test_an_array_may_have_any_usual_layout_and_range(shape, dtype, white, folder):
    frames = [np.full(shape[1:], share * white, dtype) for share in (0, 0.2, 0.6)]
    np.save(folder / "a.npy", np.array(frames, dtype))
    assert read(folder / "a.npy") == (pytest.approx([0, 51, 153], abs=1), [0, 0, 0], {})


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_frames_and_names_its_other_arrays(save, folder):
    save(folder / "a.npz", frames=np.stack([GREY] * 3), actions=np.arange(3))
    levels, _, skipped = read(folder / "a.npz")
    assert levels == [100] * 3 and list(skipped) == [str(Path("a.npz/actions"))]


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_frames_stream_and_are_never_all_in_memory(name, folder):
    frames = np.zeros((1000, 160, 160), np.uint8)
    (np.save if name == "a.npy" else np.savez_compressed)(folder / name, frames)
    tracemalloc.start()  # which counts numpy's arrays, but not the files that it maps
    try:
        footage, _ = read_frames(folder, Path("scratch"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert footage.frames.shape == frames.shape and peak < frames.nbytes / 10


def test_pretrain_refuses_in_one_line(folder, refused, monkeypatch):
    assert "does not exist" in refused("pretrain", "--frames", "absent")
    assert "give one" in refused("pretrain", "--frames", folder, "--env", "dtamer/Catch-v0")
    (folder / "notes.txt").write_text("words")
    assert "holds no frames (notes.txt: not an image" in refused("pretrain", "--frames", folder)
    np.save(folder / "a.npy", np.stack([GREY] * 5))
    assert "only 5 frames" in refused("pretrain", "--frames", folder)
    monkeypatch.setattr(arrays, "MAX_FRAMES", 4)
    assert "over 4 frames" in refused("pretrain", "--frames", folder)
    assert not list(Path().glob("checkpoints/*"))


@pytest.mark.parametrize(
    ("header", "cause"),
    [("", "delete it"), (json.dumps({"kind": "recording", "version": 3}), "upgrade dtamer")],
)
def test_a_recording_with_a_bad_header_is_refused(header, cause, folder, refused):
    (folder / "recording.json").write_text(header)
    assert cause in refused("pretrain", "--frames", folder)
