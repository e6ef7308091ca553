// Buttons for several fingers at once. A browser sends no click while another finger is down, so
// these go by pointer events. A click with no detail comes from a keyboard or a screen reader.

// Counts as the finger lands.
function onPress(button, act) {
  button.onpointerdown = event => event.button || act(event);
  button.onclick = event => event.detail || act(event);
  button.onkeydown = event => !event.repeat;
}

// Counts as a finger that landed on the button lifts from it.
function onTap(button, act) {
  const fingers = new Set();
  onPress(button, event => event.type === "click" ? act(event) : fingers.add(event.pointerId));
  button.onpointercancel = button.onpointerleave = event => fingers.delete(event.pointerId);
  button.onpointerup = event => {
    const under = document.elementFromPoint(event.clientX, event.clientY);
    if (fingers.delete(event.pointerId) && button.contains(under)) act(event);
  };
}

const GUIDE = { gap: 3, minWidth: 52, minHeight: 32, height: 44, across: 96 };  // in pixels
const GUIDES_SHARE = { portrait: 0.34, landscape: 0.36 };  // of the screen's height, or its width
const PORTRAIT_REST = 410;  // the pixels of height that the view and the other buttons need

// In the small letters of page.css.
function widest(texts, element) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `11px ${getComputedStyle(element).fontFamily}`;
  return Math.max(...texts.map(text => pen.measureText(text).width));
}

// The actions that can be held. Those that do not fit go on further sheets, since a finger that
// scrolled a list of them would also guide a robot.
class Guides {
  #box; #buttons; #more; #widest; #paired;
  #held = new Map();  // the guide under each finger, oldest first
  #sheet = 0;

  // With `paired`, the names are of rest and of each axis's two ends. `onHold` gets all held.
  constructor(box, names, paired, onHold) {
    const make = textContent => Object.assign(document.createElement("button"), { textContent });
    this.#buttons = names.map(make);
    this.#buttons.forEach((button, guide) => {
      button.onpointerdown = event => {
        button.setPointerCapture(event.pointerId);
        onHold([...this.#held.set(event.pointerId, guide).values()], event);
      };
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, event => {
        if (this.#held.delete(event.pointerId)) onHold([...this.#held.values()], event);
      });
    }
    this.#more = Object.assign(make(""), { id: "more" });
    onTap(this.#more, () => this.#arrange(this.#sheet + 1));
    box.append(...this.#buttons, this.#more);
    if (paired) {
      this.#buttons[0].style.order = 1;
      this.#buttons.push(this.#buttons.shift());
    }
    [this.#box, this.#paired] = [box, paired];
    const words = names.flatMap(name => name.split(" "));
    this.#widest = { name: widest(names, box), word: widest(words, box) };
    addEventListener("resize", () => this.#arrange(0));
    this.#arrange(0);
  }

  #arrange(sheet) {
    // Each name takes two lines at most, and a word is broken only if that saves a sheet.
    const count = this.#buttons.length, { name, word } = this.#widest;
    const grids = [Math.max(word, 0.6 * name), 0.6 * name].map(text => this.#grid(count, text));
    const fitting = grids.find(({ columns, rows }) => columns * rows >= count);
    const { columns, rows, width, height } = fitting ?? grids[0];
    const room = count > columns * rows ? columns * rows - (this.#paired ? 2 : 1) : count;
    const sheets = Math.ceil(count / room);
    this.#sheet = sheet % sheets;
    this.#buttons.forEach((button, k) => button.hidden = Math.floor(k / room) !== this.#sheet);
    this.#more.hidden = sheets === 1;
    this.#more.textContent = `More ${this.#sheet + 1}/${sheets}`;
    this.#box.style.gridTemplate = `repeat(${rows}, ${height}px) / repeat(${columns}, ${width}px)`;
    this.#box.style.gap = `${GUIDE.gap}px`;
    this.#box.classList.toggle("small", this.#widest.name * 14 / 11 + 4 > width);
  }

  #grid(count, textWidth) {
    const landscape = matchMedia("(orientation: landscape)").matches;
    const [across, down] = [document.body.clientWidth - 16, document.body.clientHeight - 16];
    const maxWidth = landscape ? GUIDES_SHARE.landscape * across : across;
    const maxHeight = landscape ? down - 20
      : Math.max(2 * GUIDE.height, Math.min(GUIDES_SHARE.portrait * down, down - PORTRAIT_REST));
    const fit = (length, cell) => Math.floor((length + GUIDE.gap) / (cell + GUIDE.gap));
    const share = (length, cells) => (length + GUIDE.gap) / cells - GUIDE.gap;
    const needed = Math.max(GUIDE.minWidth, textWidth + 5);
    const wanted = landscape ? Math.ceil(count / fit(maxHeight, GUIDE.height)) : count;
    let columns = Math.max(landscape ? 1 : 2, Math.min(wanted, fit(maxWidth, needed)));
    if (this.#paired && columns < count) columns = Math.max(2, columns - columns % 2);
    const rows = Math.min(Math.ceil(count / columns), fit(maxHeight, GUIDE.minHeight));
    const crowded = rows > 3 && !landscape;
    const widest = landscape ? Math.max(needed, GUIDE.across) : Infinity;
    return {
      columns,
      rows,
      width: Math.min(share(maxWidth, columns), widest),
      height: Math.min(share(maxHeight, rows), crowded ? GUIDE.minHeight : GUIDE.height),
    };
  }
}
