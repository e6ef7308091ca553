// Buttons for several fingers at once. A browser sends no click while another finger is down, so
// these go by pointer events. A click with no detail comes from a keyboard or a screen reader.

const DOUBLE_TAP_MS = 500;

// Counts as the finger lands.
function onPress(button, act) {
  button.onpointerdown = event => event.button || act(event);
  button.onclick = event => event.detail || act(event);
  button.onkeydown = event => !event.repeat;
}

// Counts as a finger that landed on the button lifts from it. A double tap on a `toggle`
// counts once, or its second tap would take back the first.
function onTap(button, act, toggle = false) {
  const fingers = new Set();
  let liftedAt = -Infinity;
  onPress(button, event => event.type === "click" ? act(event) : fingers.add(event.pointerId));
  button.onpointercancel = button.onpointerleave = event => fingers.delete(event.pointerId);
  button.onpointerup = event => {
    const under = document.elementFromPoint(event.clientX, event.clientY);
    if (!(fingers.delete(event.pointerId) && button.contains(under))) return;
    if (toggle && event.timeStamp - liftedAt < DOUBLE_TAP_MS) return;
    liftedAt = event.timeStamp;
    act(event);
  };
}

// The actions that can be held. Those that do not fit go on further sheets, since a finger that
// scrolled a list of them would also guide a robot.
class Guides {
  buttons; #box; #more; #sheets;
  #held = new Map();  // the guide under each finger, oldest first

  // With `paired`, the names are of rest and of each axis's two ends. `onHold` gets all held.
  constructor(box, names, capOf, paired, onHold) {
    const make = textContent => Object.assign(document.createElement("button"), { textContent });
    this.buttons = names.map(make);
    this.buttons.forEach((button, guide) => {
      if (capOf(guide)) button.dataset.key = capOf(guide);
      button.onpointerdown = event => {
        button.setPointerCapture(event.pointerId);
        onHold([...this.#held.set(event.pointerId, guide).values()], event);
      };
      button.onclick = event => event.detail || [[guide], []].forEach(held => onHold(held, event));
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, event => {
        if (this.#held.delete(event.pointerId)) onHold([...this.#held.values()], event);
      });
    }
    [this.#box, this.#more] = [box, Object.assign(make(""), { id: "more" })];
    box.append(...this.buttons, this.#more);
    addEventListener("resize", () => this.#arrange(paired));
    this.#arrange(paired);
  }

  // Each button is as large as its name needs. First the letters get smaller, then come sheets.
  #arrange(paired) {
    const box = this.#box, [rest, ...ends] = this.buttons;
    const groups = paired ? ends.flatMap((end, k) => k % 2 ? [] : [[end, ends[k + 1]]]) : [];
    groups.push(...(paired ? [rest] : this.buttons).map(button => [button]));
    const fits = buttons => {
      this.#show(buttons);
      return box.scrollHeight <= box.clientHeight;
    };
    this.#more.hidden = true;
    for (const size of ["", "small", "small sheets"]) {
      box.className = `${size} ${paired ? "paired" : ""}`;
      if (fits(this.buttons)) return;
    }
    Object.assign(this.#more, { hidden: false, textContent: "More" });
    this.#sheets = [groups.shift()];
    for (const group of groups) {
      if (fits([...this.#sheets.at(-1), ...group])) this.#sheets.at(-1).push(...group);
      else this.#sheets.push(group);
    }
    this.#turnTo(0);
  }

  #turnTo(sheet) {
    this.#show(this.#sheets[sheet]);
    this.#more.textContent = `More ${sheet + 1}/${this.#sheets.length}`;
    onTap(this.#more, () => this.#turnTo((sheet + 1) % this.#sheets.length));
  }

  #show(shown) {
    for (const button of this.buttons) button.hidden = !shown.includes(button);
  }
}
