"""Three buttons on a Raspberry Pi, each between its GPIO pin and ground.

dtamer train --env examples/pi_rover.py:make --feedback examples/pi_buttons.py:make --headless
"""

from gpiozero import Button, CompositeDevice


def make(good, bad, stop, release):
    green, amber, red = (Button(pin, bounce_time=0.02, hold_time=1) for pin in (5, 6, 13))

    def press_green():
        if not red.is_pressed:
            good()

    def let_go_of_red():
        if green.is_held and not amber.is_pressed:
            release()

    green.when_pressed = press_green
    amber.when_pressed = bad
    red.when_pressed = stop
    red.when_released = let_go_of_red
    return CompositeDevice(green, amber, red)  # whose close() frees the pins
