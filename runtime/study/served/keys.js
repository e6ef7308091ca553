// A laptop's keys, which are those of the window. Guides go by their place on the keyboard.

// In the order in which Atari joins them to name an action, as in "upleftfire".
const WORDS = {
  ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right", Enter: "fire",
};
const CAPS = { up: "↑", down: "↓", left: "←", right: "→", fire: "Enter" };
const AXIS_ENDS = ["", "left", "right", "down", "up"];  // the guides of the first two axes
const PRESS_KEYS = { ArrowUp: "good", "+": "good", "=": "good", ArrowDown: "bad", "-": "bad" };

const keysDown = new Set();
let keyGuides = [];

// For each guide, the word of the key that takes it when playing by hand.
function words() {
  if (!state.words) return [];
  return state.continuous ? AXIS_ENDS.slice(0, state.guides.length) : state.words;
}

function capOf(guide) {
  return CAPS[words()[guide]] ?? state.keys[guide]?.toUpperCase();
}

function guideOf(code) {
  const [, letter] = code.match(/^(?:Digit|Numpad|Key)(.)$/) ?? [];
  return letter ? state.keys.indexOf(letter.toLowerCase()) : words().indexOf(WORDS[code]);
}

// What the keys name together, or else what each does alone.
function steer(event) {
  const codes = Object.keys(WORDS).filter(code => keysDown.has(code));
  const name = codes.map(code => WORDS[code]).join("");
  const together = name && !state.continuous ? words().indexOf(name) : -1;
  const held = together < 0 ? [...keysDown].map(guideOf).filter(guide => guide >= 0) : [together];
  if (String(held) !== String(keyGuides)) hold(keyGuides = held, event);
}

addEventListener("keydown", event => {
  const { code, key } = event;
  const onButton = event.target.matches("button") && /Space|Enter/.test(code);
  if (!state?.guides || onButton || event.ctrlKey || event.metaKey || event.altKey) return;
  const guides = !state.presses_only && (guideOf(code) >= 0 || (state.words && WORDS[code]));
  let act;
  if (guides) act = () => keysDown.add(code) && steer(event);
  else if (code === "Space") act = () => command({ say: "pause" }, event);
  else if (!state.teaching) return;
  else if (PRESS_KEYS[key]) act = () => press(PRESS_KEYS[key], event);
  else if (key === "Backspace") act = () => command({ say: "undo" }, event);
  else return;
  event.preventDefault();
  if (!event.repeat) act();
});
addEventListener("keyup", event => keysDown.delete(event.code) && steer(event));
addEventListener("blur", event => {
  keysDown.clear();
  if (keyGuides.length) steer(event);
});
// A clicked button that kept the focus would take Space and Enter.
addEventListener("mousedown", event => event.target.closest("button") && event.preventDefault());
