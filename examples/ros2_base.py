"""A ROS 2 base, through rosbridge: a camera topic in, and Twist out. See docs/connecting.md.

pip install roslibpy pillow
dtamer train --env examples/ros2_base.py --env-arg host=rover.local
"""

import base64
import io
import math
import threading
from time import perf_counter

import numpy as np
import roslibpy
from PIL import Image
from twisted.internet import reactor

# Metres a second ahead, and radians a second to the left.
MOVES = {"stop": (0.0, 0.0), "forward": (0.15, 0.0), "left": (0.0, 0.6), "right": (0.0, -0.6)}
LATE_SECONDS = 0.25  # for a frame to get here, or for a move to be answered
STALE_SECONDS = 0.5  # no move is made on a frame that was taken longer ago
DRIFT = 0.001  # seconds a second, by which the robot's clock may fall behind this one
CLOSE_SECONDS = 2.0


class Base:
    """What has been sent cannot be called back, so only one move at a time is on its way.

    Each command is followed by a ping with its number. The pong says that it has arrived.
    """

    actions = tuple(MOVES)

    def __init__(
        self,
        host="localhost",
        port=9090,
        camera="/camera/image_raw/compressed",
        cmd_vel="/cmd_vel",
        stamped=False,
    ):
        self.camera_topic, self.cmd_vel, self.stamped = camera, cmd_vel, stamped
        self.link = self.shot = None
        self.offset = math.inf  # this clock less the robot's, by the quickest frame so far
        self.heard_at, self.taken_at, self.moved_at = perf_counter(), -math.inf, -math.inf
        self.sent = self.answered = self.last_move = 0  # the numbers of commands
        self.doing, self.sending = "stop", threading.Condition()
        print(f"The camera is {camera}, from rosbridge at {host}:{port}.", flush=True)
        self.ros = roslibpy.Ros(host, port)
        self.ros.factory.maxDelay = 1  # seconds between tries to connect
        self.ros.factory.on_ready(self.on_connect)
        self.ros.on("close", self.on_drop)
        self.ros.factory.manager.run()  # as ros.run(), which gives up if the robot is off

    def camera(self):
        shot, self.shot = self.shot, None
        if shot is None or self.is_stalled():
            return None
        data, stamp = shot
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB")), stamp

    def apply(self, action):
        if action == "stop" or self.is_stalled():
            self.stop()
        elif self.answered >= self.last_move:
            self.send(action)
        return self.doing

    def stop(self):
        self.send("stop")

    def close(self):
        with self.sending:
            self.sending.wait_for(lambda: self.answered == self.sent, CLOSE_SECONDS)
        self.ros.factory.stopTrying()
        if link := self.link:
            link.send_close()
        if self.last_move and self.answered <= self.last_move:
            raise ConnectionError("no stop has reached rosbridge, so the base may still be moving")

    def is_stalled(self):
        now = perf_counter()
        unanswered = self.answered < self.last_move and now - self.moved_at > LATE_SECONDS
        return not self.link or unanswered or now - self.taken_at > STALE_SECONDS

    def send(self, action):
        """On this link or not at all: Topic.publish would keep it for the next link."""
        ahead, turn = MOVES[action]
        twist = {"linear": dict(x=ahead, y=0.0, z=0.0), "angular": dict(x=0.0, y=0.0, z=turn)}
        if self.stamped:
            sec, part = divmod(max(perf_counter() - self.offset, 0), 1)
            stamp = {"sec": int(sec), "nanosec": int(part * 1e9)}
            twist = {"header": {"stamp": stamp, "frame_id": "base_link"}, "twist": twist}
        with self.sending:
            self.doing, self.sent = action, self.sent + 1
            if action != "stop":
                self.moved_at, self.last_move = perf_counter(), self.sent
            if link := self.link:
                link.send_ros_message({"op": "publish", "topic": self.cmd_vel, "msg": twist})
                reactor.callFromThread(link.sendPing, b"%d" % self.sent)

    # These are called on roslibpy's thread.

    def on_connect(self, link):
        newest = {"queue_size": 1, "queue_length": 1, "reconnect_on_close": False}
        twist = "geometry_msgs/msg/TwistStamped" if self.stamped else "geometry_msgs/msg/Twist"
        image = "sensor_msgs/msg/CompressedImage"
        roslibpy.Topic(self.ros, self.cmd_vel, twist, **newest).advertise()
        roslibpy.Topic(self.ros, self.camera_topic, image, **newest).subscribe(self.on_image)
        link.onPong, self.link = self.on_pong, link
        self.stop()

    def on_drop(self, link):
        self.link = None
        self.ros.factory.once("ready", self.on_connect)

    def on_pong(self, number):
        with self.sending:
            self.answered = int(number or self.answered)
            self.sending.notify()

    def on_image(self, image):
        now, stamp = perf_counter(), image["header"]["stamp"]
        stamp = stamp["sec"] + stamp["nanosec"] / 1e9
        self.offset = min(self.offset + DRIFT * (now - self.heard_at), now - stamp)
        self.heard_at, self.taken_at = now, stamp + self.offset
        if now - self.taken_at < LATE_SECONDS:
            self.shot = image["data"], stamp


make = Base
