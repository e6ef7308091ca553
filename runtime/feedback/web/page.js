// What the page shows of a run, and what its buttons say.

const NOTICE_MS = 600, DROPPED_MS = 6000, OVERDUE_MS = 500, SCREEN_HINT_MS = 15000;
const PRESSES = ["good", "bad"];
const COMMANDS = {
  undo: "Undo", pause: "Pause", explore: "Exploring", slower: "Slower", faster: "Faster",
  release: "Release", quit: "End", places: "Places",
};
const $ = selector => document.querySelector(selector);

let host, link, state, guides, noticeTimer, wasLive = false;
let lostPresses = 0, dropped = { names: new Set(), until: 0 }, screenHintUntil;

// The host is phone.js or a study's live.js. It has situation() and hint(), and may have:
//   storageKey    the name under which presses that are waiting outlast the page
//   onShown()     called once the picture that came with the state has been drawn
//   stamp(event)  more fields for a press, or nothing if there is to be no press now
//   show()        called after this file's
function begin(url, itsHost) {
  let drawn = Promise.resolve();
  host = itsHost;
  link = new Link(url, {
    onState(changes) {
      if (changes.notice?.[0] > state?.notice?.[0]) flash(changes.notice[1]);
      const shown = state = { ...state, ...changes };
      drawn.then(() => host.onShown?.(shown));
      show();
    },
    onPicture(jpeg) {
      drawn = drawn.then(() => draw(jpeg)).catch(console.warn);
    },
    onRefused: refuse,
    onChange: show,
  }, host.storageKey);
}

async function draw(jpeg) {
  const image = await createImageBitmap(jpeg);
  const canvas = Object.assign($("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d").drawImage(image, 0, 0);
  image.close();
}

function press(say, event) {
  const stamp = host.stamp ? host.stamp(event) : {};
  if (stamp) link.say({ say, ...stamp }, event, { keeps: true });
}

function nameOf({ say }) {
  return COMMANDS[say] ?? (say === "stop" ? "STOP" : "Guiding");
}

function refuse(message) {
  if (message.say === -1) return;  // losing the link lets go too
  if (PRESSES.includes(message.say)) {
    lostPresses += 1;
    flash("Press lost", "--amber");
  } else {
    if (performance.now() > dropped.until) dropped.names.clear();
    dropped = { names: dropped.names.add(nameOf(message)), until: performance.now() + DROPPED_MS };
    flash(`${nameOf(message)} dropped`, "--amber");
  }
  show();
}

// For what is of no use late, and so is not sent to a loop that has hung.
function command(fields, event) {
  if (state?.answering) link.say(fields, event);
  else refuse(fields);
}

function hold(held, event) {
  // A finger that lifts must let go, even if what the others hold comes too late to count.
  if (!event.type.endsWith("down")) link.say({ say: -1 }, event, { keeps: true, urgent: true });
  if (held.length) command({ say: held.at(-1), held }, event);
}

// What has not counted, or may not have.
function troubles() {
  const presses = count => `${count} ${count === 1 ? "press" : "presses"}`;
  const overdue = link.overdue(OVERDUE_MS).filter(({ say }) => say !== -1);
  const waiting = overdue.filter(({ say }) => PRESSES.includes(say)).length;
  const commands = new Set(overdue.filter(({ say }) => !PRESSES.includes(say)).map(nameOf));
  return [
    performance.now() < dropped.until && `${[...dropped.names].join(", ")} dropped`,
    lostPresses && `${presses(lostPresses)} lost`,
    waiting && `${presses(waiting)} waiting`,
    commands.size && `${[...commands].join(", ")} waiting`,
  ].filter(Boolean).join(" · ");
}

function hint() {
  if (link.condition !== "live") return "";
  if (performance.now() < screenHintUntil) return "Keep the screen on: this page cannot.";
  return host.hint();
}

function show() {
  const live = link.condition === "live", working = live && state.answering;
  const [why, advice] = host.situation(), trouble = troubles();
  if (live && !wasLive) keepScreenOn();
  wasLive = live;
  document.body.classList.toggle("offline", !live);
  document.body.classList.toggle("ended", link.condition === "ended");
  write("#why", why);
  writeAdvice(advice);
  write("#note", trouble || hint());
  $("#note").classList.toggle("trouble", Boolean(trouble));
  $("#cover").hidden = !why;
  $("#release").hidden = !(working && state.stopped);
  $("#quit").hidden = !(working && why);
  $("#pacing").hidden = Boolean(why) || !state.paced;
  if (state?.guides) showRun(why, working);
  host.show?.();
}

function showRun(why, working) {
  write("#doing", why ? "" : state.doing);
  write("#warning", why ? "" : state.warning);
  write("#time", working ? state.time_left : "");
  write("#score", state.score);
  write("#way", state.way ?? "");
  $("#way").hidden = !state.way;
  write("#pace", state.pace ?? "");
  write("#good small", state.good);
  write("#bad small", state.bad);
  write("#pause", state.paused ? "Go on" : "Pause");
  write("#explore small", state.may_explore ? "on" : "off");
  $("#explore").ariaPressed = state.may_explore;
  write("#places small", state.sighted ? "on" : "off");
  $("#places").ariaPressed = state.sighted;
  $("#places").hidden = Boolean(why) || !state.has_sight;
  $("#presses").hidden = $("#undo").hidden = !state.teaching;
  $("#explore").hidden = !state.teaching || state.in_study;
  $("#guides").hidden = state.presses_only && !state.shares;
  guides ??= new Guides($("#guides"), state.guides, state.continuous, hold);
}

function write(selector, text) {
  if ($(selector).textContent !== String(text)) $(selector).textContent = text;
}

// A line must not break inside a flag.
function writeAdvice(text) {
  if ($("#advice").textContent === text) return;
  const whole = textContent => Object.assign(document.createElement("span"), { textContent });
  const parts = text.split(/(--\w+)/);
  $("#advice").replaceChildren(...parts.map((part, k) => k % 2 ? whole(part) : part));
}

function flash(text, colour = { Good: "--good", Bad: "--bad" }[text] ?? "--blue") {
  $("main").style.setProperty("--flash", `var(${colour})`);
  Object.assign($("#notice"), { textContent: text, hidden: false });
  if (navigator.userActivation?.hasBeenActive) {
    navigator.vibrate?.({ "--bad": 90, "--amber": [60, 60, 60] }[colour] ?? 25);
  }
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => {
    $("main").style.removeProperty("--flash");
    $("#notice").hidden = true;
  }, NOTICE_MS);
}

// Browsers offer the lock only over HTTPS or on loopback, and drop it when the page is hidden.
async function keepScreenOn() {
  try {
    await navigator.wakeLock.request("screen");
  } catch {
    screenHintUntil ??= performance.now() + SCREEN_HINT_MS;
  }
}

for (const say of PRESSES) onPress($(`#${say}`), event => press(say, event));
for (const say in COMMANDS) onTap($(`#${say}`), event => command({ say }, event));
document.oncontextmenu = event => event.preventDefault();
