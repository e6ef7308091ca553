"""A two-wheeled Raspberry Pi robot with a USB camera. See docs/robots.md.

dtamer record --env examples/pi_rover.py:make --out recordings/rover
"""

from gpiozero import Motor, Robot

SPEED = 0.4  # of full power: slow enough for a press a second late to be about the same move
WHEELS = {"stop": (0, 0), "forward": (1, 1), "left": (-1, 1), "right": (1, -1)}


class Rover:
    actions = tuple(WHEELS)  # "stop" is the idle one, by its name
    camera = 0  # an OpenCV source, or any callable that returns an RGB frame
    teach_goal = "Drive round the room, and touch nothing."

    def __init__(self) -> None:
        # The GPIO numbers of each motor's forward and backward inputs on the driver board.
        self.wheels = Robot(left=Motor(17, 18), right=Motor(22, 23))

    def apply(self, action: str) -> None:
        left, right = WHEELS[action]
        self.wheels.value = SPEED * left, SPEED * right

    def stop(self) -> None:
        self.wheels.stop()

    def close(self) -> None:
        self.wheels.close()


def make() -> Rover:
    return Rover()
