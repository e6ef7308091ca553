"""Photographs and clutter for the simulated rover's room.

The photographs come with scikit-image, and need no download. Its documentation gives each as CC0 or
in the public domain.
"""

import mujoco
import numpy as np

from dtamer.runtime import InputError

FLOOR = "gravel"
WALLS = (
    ("brick", "coffee", "brick", "astronaut"),
    ("grass", "rocket", "chelsea", "grass"),
    ("camera", "brick", "brick", "hubble_deep_field"),
    ("chelsea", "text", "grass", "coffee"),
)
TINTS = {"gravel": (0.85, 0.7, 0.55), "brick": (1, 0.7, 0.55), "grass": (0.6, 0.85, 0.5)}
PHOTOGRAPHS = sorted({FLOOR}.union(*WALLS))
PIXELS = 256  # along a photograph's side
TO_WALL, PANEL_HEIGHT = 1.5, 0.6  # metres. The camera looks down, and sees no higher

# Cartons stand against the walls, clear of the tape and of the ball's places: x + iy, and picture.
CARTONS = {
    1.41 + 0.8j: "rocket",
    1.41 - 1.2j: "coffee",
    0.3 + 1.41j: "astronaut",
    -1.41 + 1.1j: "text",
    -1.41 - 0.3j: "chelsea",
    -0.6 - 1.41j: "brick",
}
CARTON_SIZE = 0.09, 0.09, 0.11  # halves, as are the sizes below

# Litter is low, and the rover drives through it: shape, x + iy, size and colour.
BALL, BLOCK = mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_BOX
LITTER = (
    (BALL, 0.3 + 0.4j, (0.05, 0, 0), (0.1, 0.3, 0.9)),
    (BALL, -1.15 + 0.2j, (0.05, 0, 0), (0.2, 0.8, 0.2)),
    (BALL, 0.7 - 1.0j, (0.04, 0, 0), (0.95, 0.85, 0.1)),
    (BLOCK, -0.3 - 0.5j, (0.06, 0.03, 0.02), (0.7, 0.2, 0.7)),
    (BLOCK, 0.9 + 0.9j, (0.09, 0.06, 0.01), (0.7, 0.15, 0.1)),  # nearly the ball's colour
    (BLOCK, 0.65 - 0.1j, (0.07, 0.05, 0.001), (0.95, 0.95, 0.9)),  # paper, the tape's colour
    (BLOCK, -0.35 + 0.6j, (0.07, 0.05, 0.001), (0.95, 0.95, 0.9)),
)


def clutter(spec: mujoco.MjSpec) -> None:
    """Cover the floor and the walls with photographs, and put things about."""
    for name in PHOTOGRAPHS:
        _add_material(spec, name, name, mujoco.mjtTexture.mjTEXTURE_2D)
    for geom in spec.worldbody.geoms:
        geom.group = 3  # the plain room still stops the rover, but is not drawn
    spec.material(FLOOR).texrepeat = 6, 6
    floor = spec.geom("floor")
    floor.group, floor.material = 0, FLOOR
    for side, names in enumerate(WALLS):
        _cover_wall(spec, 1j**side, names)
    for place, name in CARTONS.items():
        _add_material(spec, f"{name} carton", name, mujoco.mjtTexture.mjTEXTURE_CUBE)
        carton = spec.worldbody.add_geom(type=BLOCK, size=CARTON_SIZE, material=f"{name} carton")
        carton.pos = place.real, place.imag, CARTON_SIZE[2]
        carton.priority = carton.condim = 1  # slippery, as the walls are
    for shape, place, size, colour in LITTER:
        thing = spec.worldbody.add_geom(spec.find_default("furnishing"))
        thing.type, thing.size, thing.rgba = shape, size, (*colour, 1)
        thing.pos = place.real, place.imag, size[2] or size[0]


def _cover_wall(spec: mujoco.MjSpec, outward: complex, names: tuple[str, ...]) -> None:
    """With upright panels, side by side."""
    half = TO_WALL / len(names)
    along = outward * -1j
    for index, name in enumerate(names):
        middle = TO_WALL * outward + ((2 * index + 1) * half - TO_WALL) * along
        panel = spec.worldbody.add_geom(spec.find_default("furnishing"))
        panel.type, panel.material = mujoco.mjtGeom.mjGEOM_PLANE, name
        panel.pos = middle.real, middle.imag, PANEL_HEIGHT / 2
        panel.size = half, PANEL_HEIGHT / 2, 1
        panel.alt.type = mujoco.mjtOrientation.mjORIENTATION_XYAXES
        panel.alt.xyaxes = along.real, along.imag, 0, 0, 0, 1


def _add_material(spec: mujoco.MjSpec, name: str, photograph: str, kind: mujoco.mjtTexture) -> None:
    pixels = _photograph(photograph)
    if kind == mujoco.mjtTexture.mjTEXTURE_CUBE:
        pixels = np.tile(pixels, (6, 1, 1))
    height, width, channels = pixels.shape
    texture = spec.add_texture(name=name, type=kind, width=width, height=height, nchannel=channels)
    texture.data = pixels.tobytes()
    material = spec.add_material(name=name, specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name


def _photograph(name: str) -> np.ndarray:
    try:
        from PIL import Image
        from skimage import data
    except ImportError as error:
        raise InputError(
            "the cluttered room needs photographs: pip install scikit-image"
        ) from error
    picture = Image.fromarray(getattr(data, name)()).convert("RGB").resize((PIXELS, PIXELS))
    return (np.asarray(picture) * TINTS.get(name, 1)).astype(np.uint8)
