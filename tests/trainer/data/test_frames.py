"""What `dtamer pretrain --frames` takes."""

import json
import os
import shlex
import sys
import tracemalloc
from fractions import Fraction
from pathlib import Path

import av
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
    footage, skipped, _ = read_frames(path, Path("scratch"))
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
def test_a_videos_name_need_not_be_utf8(folder, film):
    (folder / "caf\udce9.avi").write_bytes(film(folder / "a.avi", 3, 20).read_bytes())
    levels, _, skipped = read(folder)
    assert len(levels) == 6 and not skipped


def stamped(path, codec, times, rate):
    """A video whose frames are at these seconds, and are 50 grey levels brighter for each."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, width=64, height=48, pix_fmt="yuv420p")
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for t in times:
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), round(50 * t), "u1"), "rgb24")
            frame.pts, frame.time_base = round(1000 * t), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "codec", "times", "stated", "kept"),
    [
        ("a.webm", "vp8", np.arange(0, 4, 1 / 30), 1000, np.arange(0, 4, 0.05)),
        (
            "a.mp4",
            "mpeg4",
            [*np.arange(0, 2, 1 / 60), *np.arange(2, 4, 0.1)],
            35,
            [*np.arange(0, 2, 0.05), *np.arange(2, 4, 0.1)],
        ),
        ("a.mkv", "mpeg4", [1, 1.046, 1.103, 1.149, 1.2], 20, [1, 1.05, 1.1, 1.15, 1.2]),
    ],
)
def test_a_video_goes_by_its_time_stamps(name, codec, times, stated, kept, folder):
    levels, _, skipped = read(stamped(folder / name, codec, times, stated))
    assert levels == pytest.approx(50 * np.array(kept), abs=6) and not skipped


def test_a_phones_video_is_turned_upright(folder):
    with av.open(str(path := folder / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", 20, width=64, height=48)
        sideways = np.repeat(np.uint8([255, 0]), 32)[None, :, None].repeat(48, 0).repeat(3, 2)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(sideways, "rgb24")))
        container.mux(stream.encode())
    plain, clockwise = ([a, b, 0, -b, a, 0, 0, 0, 1 << 14] for a, b in [(1, 0), (0, 1)])
    plain, clockwise = ((np.array(m) << 16).astype(">i4").tobytes() for m in (plain, clockwise))
    path.write_bytes(clockwise.join(path.read_bytes().rsplit(plain, 1)))  # the track's matrix
    [frame] = read_frames(path, Path("scratch")).footage.frames
    assert frame[:70].min() > 240 and frame[90:].max() < 15


@pytest.mark.parametrize(
    "names",
    [
        ["{}_cam_image_array_a_.jpg", "{}_cam_image_array_b_.jpg"],
        ["{}_cam0.png", "{}_cam1.png"],
        ["{}.jpg", "{}.png"],
        ["[a] {}10_left.png", "[a] {}12_right.png"],
    ],
)
def test_cameras_that_share_a_folder_are_told_apart(names, folder):
    for step in range(1, 13):
        (folder / f"{step}.json").write_text("{}")
        for name, level in zip(names, (100, 120), strict=True):
            Image.new("L", (32, 32), level + step).save(folder / name.format(step))
    levels, clips, _ = read(folder)
    assert levels == pytest.approx([*range(101, 113), *range(121, 133)], abs=1)
    assert clips == [0] * 12 + [1] * 12
    [note] = read_frames(folder, Path("scratch")).notes
    [pattern] = shlex.split(note.partition("--frames ")[2])
    assert "holds 2 streams" in note and read(Path(pattern))[0] == levels[:12]


@pytest.mark.parametrize(
    "name",
    [
        lambda step: f"{step}_{['left', 'right'][step // 4 % 2]}.png",
        lambda step: f"{step}.{['png', 'bmp'][step % 2]}",
        lambda step: f"{step // 10}_{step % 10}.png",
        lambda step: f"img_{step // 4}_{step % 4}.png",
        lambda step: f"12-00-{step // 4:02}.{250 * (step % 4):03}.png",
        lambda step: f"{step}_{['left', 'right', 'on'][step % 3]}.png",
        lambda step: f"{round(1700000000 + step / 20, 2)}.png",
    ],
)
def test_one_camera_with_labels_or_mixed_formats_is_one_stream(name, folder):
    for step in range(24):
        Image.new("L", (32, 32), step).save(folder / name(step))
    assert read(folder) == (list(range(24)), [0] * 24, {})


@pytest.mark.parametrize(
    ("shape", "reading"),
    [
        ((3, 32, 48), "frames × 32 rows × 48 columns, in grey"),
        ((32, 32, 90), "frames × 32 rows × 90 columns, in grey"),
        ((5, 4, 32, 48), "frames × 4 channels × 32 rows × 48 columns, in RGBA"),
        ((32, 48, 3), "32 rows × 48 columns × 3 channels, in RGB"),
        ((5, 32, 48, 3), None),
    ],
)
def test_the_reading_of_an_arrays_axes_is_stated_once(shape, reading, folder):
    for name in "ab":
        np.save(folder / name, np.zeros(shape, np.uint8))
    notes = read_frames(folder, Path("scratch")).notes
    assert [f"a.npy for {reading}." in note for note in notes] == [True] * bool(reading)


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


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_frames_stream_and_are_never_all_in_memory(name, folder):
    frames = np.zeros((1000, 160, 160), np.uint8)
    (np.save if name == "a.npy" else np.savez_compressed)(folder / name, frames)
    tracemalloc.start()  # which counts numpy's arrays, but not the files that it maps
    try:
        footage = read_frames(folder, Path("scratch")).footage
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


def test_every_path_that_is_given_is_read(refused):
    rng = np.random.default_rng(0)
    for name, count in (("a", 30), ("b", 40)):
        Path(name).mkdir()
        np.save(f"{name}/0.npy", rng.integers(256, size=(count, 16, 16, 3), dtype=np.uint8))
    Path("c").mkdir()
    both = "pretrain", "--frames", "a", "--frames", "b"
    assert "only 70 frames" in refused(*both) == refused(*both, "--frames", "a")
    assert "c holds no frames" in refused(*both, "--frames", "c")
