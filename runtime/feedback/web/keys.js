// A laptop's keys, which are those of the window. Guides go by their place on the keyboard.

// In the order in which Atari joins them to name an action, as in "upleftfire".
const WORDS = {
  ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right", Enter: "fire",
};
const CAPS = { up: "↑", down: "↓", left: "←", right: "→", fire: "Enter" };
const AXIS_ENDS = ["", "left", "right", "down", "up"];  // the guides of the first two axes
const BUTTON_KEYS = {
  arrowup: "good", "+": "good", "=": "good", arrowdown: "bad", "-": "bad", backspace: "undo",
  " ": "pause", e: "explore", "?": "best", s: "stop", r: "release",
};

const keysDown = new Map();  // by code: the guide that each takes alone, or −1
const codeOf = event => event.key === "Enter" ? "Enter" : event.code;  // there are two
let keyGuides = [];

// For each guide, the word of the key that takes it.
function words() {
  return state.continuous ? AXIS_ENDS.slice(0, state.guides.length) : state.words;
}

// In teaching, Up and Down are presses, and guide only with Shift.
function capOf(guide) {
  const word = words()[guide], shift = state.teaching && ["up", "down"].includes(word) ? "⇧" : "";
  if (state.presses_only) return "";
  return Object.hasOwn(CAPS, word) ? shift + CAPS[word] : state.keys[guide]?.toUpperCase();
}

function guideOf(code) {
  const [, letter] = code.match(/^(?:Digit|Numpad|Key)(.)$/) ?? [];
  return letter ? state.keys.indexOf(letter.toLowerCase()) : words().indexOf(WORDS[code]);
}

// The button that a key stands for, if it is shown. The S's place is a stop on every layout.
function buttonOf({ code, key, shiftKey, target }) {
  const stops = (code === "KeyS" && key !== "r") || (code === "Space" && target.id === "stop");
  const id = stops ? "stop" : BUTTON_KEYS[key.toLowerCase()];
  const guiding = code.startsWith("Digit") || (shiftKey && code in WORDS);
  return id && $(`#${id}`).offsetWidth && !(guiding && !state?.presses_only) && id;
}

// What the keys name together, or else what each does alone.
function steer(event) {
  const name = Object.keys(WORDS).filter(code => keysDown.has(code)).map(c => WORDS[c]).join("");
  const together = name && !state.continuous ? words().indexOf(name) : -1;
  const held = together < 0 ? [...keysDown.values()].filter(guide => guide >= 0) : [together];
  if (String(held) !== String(keyGuides)) hold(keyGuides = held, event);
}

// Space pauses wherever the focus is. Enter works the button that has it.
addEventListener("keydown", event => {
  const { target, repeat } = event, code = codeOf(event), button = buttonOf(event);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const onButton = code === "Enter" && target.matches("button");
  const mayGuide = guides && !state.presses_only;
  const guide = !mayGuide ? -1 : onButton ? guides.buttons.indexOf(target) : guideOf(code);
  if (!(button || guide >= 0 || (mayGuide && code in WORDS && !onButton))) return;
  event.preventDefault();
  if (repeat) return;
  if (button) return act(button, event);
  keysDown.set(onButton ? "focus" : code, guide);
  steer(event);
});
addEventListener("keyup", event => {
  const code = codeOf(event);
  if (keysDown.delete(code) || (code === "Enter" && keysDown.delete("focus"))) steer(event);
});
// The keys that are down can no longer be let go, and the stop key is dead. The stop is sent even to
// a stopped robot, as a release may be on its way.
addEventListener("blur", event => {
  keysDown.clear();
  if (keyGuides.length) steer(event);
  if (link.condition === "live" && state.robot) act("stop", event);
});
// A clicked button that kept the focus would take Enter.
addEventListener("mousedown", event => event.target.closest("button") && event.preventDefault());
