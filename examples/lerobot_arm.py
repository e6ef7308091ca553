"""An SO-101 arm under LeRobot, with a camera and a leader arm. See docs/connecting.md.

dtamer train --env examples/lerobot_arm.py
"""

from lerobot.cameras.opencv import OpenCVCameraConfig
from lerobot.robots.so_follower import SO101Follower, SO101FollowerConfig
from lerobot.teleoperators.so_leader import SO101Leader, SO101LeaderConfig


def make():
    follower = SO101FollowerConfig(
        port="/dev/ttyACM0",
        id="my_follower",  # as you gave it to lerobot-calibrate
        cameras={"front": OpenCVCameraConfig(0, fps=30, width=640, height=480)},
    )
    leader = SO101LeaderConfig(port="/dev/ttyACM1", id="my_leader")
    return SO101Follower(follower), SO101Leader(leader)
