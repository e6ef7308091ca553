// What the page shows of a run, and what its buttons say.

const NOTICE_MS = 600, REFUSED_MS = 8000, OVERDUE_MS = 500, SCREEN_HINT_MS = 15000;
const SIGHTS = 40;  // that are remembered, as an event may be handled some pictures late
const LONG_LINE = 28;  // letters
const PRESSES = ["good", "bad"], TOGGLES = ["pause", "explore", "best", "places"];
const COMMANDS = {
  undo: "Undo", pause: "Pause", explore: "Exploring", slower: "Slower", faster: "Faster",
  release: "Release", quit: "End", places: "Places", best: "Its best",
};
const $ = selector => document.querySelector(selector);

const sights = [];  // the run's time in each state, and when its picture was drawn
let host, link, state, guides, noticeTimer, screenHintUntil, wasLive = false;
let undrawn, drawing = false, refused = [], refusedUntil = 0;

// The host is phone.js or a study's live.js. It has situation(), hint() and show(), and the
// `storageKey` under which the presses that are waiting outlast the page.
function begin(url, itsHost) {
  host = itsHost;
  link = new Link(url, { onState, onRefused: refuse, onChange: show }, host.storageKey);
  show();
}

function onState(changes, jpeg) {
  if (changes.notice?.[0] > state?.notice?.[0]) flash(changes.notice[1]);
  state = { ...state, ...changes };
  if ("t" in state) undrawn = { t: state.t, jpeg: jpeg ?? undrawn?.jpeg };
  if (!drawing) drawNewest();
  show();
}

// A slow phone skips the pictures that came while it drew.
async function drawNewest() {
  for (drawing = true; undrawn;) {
    const { t, jpeg } = undrawn;
    undrawn = undefined;
    if (jpeg) await createImageBitmap(jpeg).then(draw, console.warn);
    sights.push({ t, at: performance.now() });
    sights.splice(0, sights.length - SIGHTS);
  }
  drawing = false;
}

function draw(image) {
  const canvas = Object.assign($("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d").drawImage(image, 0, 0);
  image.close();
}

function act(say, event) {
  if (PRESSES.includes(say)) press(say, event);
  else if (say === "stop") link.say({ say }, event, { keeps: true, urgent: true });
  else command({ say }, event);
}

// It is timed by the picture that was on show. Before the first, it is about nothing.
function press(say, event) {
  const at = timeOf(event), sight = sights.findLast(each => each.at <= at) ?? sights[0];
  if (!sight || state.closing) return refuse({ say });
  link.say({ say, seen: sight.t, age: Math.round(at - sight.at) }, event, { keeps: true });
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

function refuse(message) {
  if (message.say === -1) return;  // losing the link lets go too
  refused.push(message);
  refusedUntil = performance.now() + REFUSED_MS;
  flash(describe([message], "lost", "dropped")[0], "--amber");
}

// What has become of the presses among these, and of the commands.
function describe(messages, ofPresses, ofCommands) {
  const says = messages.map(({ say }) => say).filter(say => say !== -1);
  const count = says.filter(say => PRESSES.includes(say)).length;
  const names = new Set(says.filter(say => !PRESSES.includes(say))
    .map(say => COMMANDS[say] ?? (say === "stop" ? "STOP" : "Guiding")));
  return [
    count && `${count} ${count === 1 ? "press" : "presses"} ${ofPresses}`,
    names.size && `${[...names].join(", ")} ${ofCommands}`,
  ].filter(Boolean);
}

// What has not counted, or may not have. The former is shown until the link is sound again.
function troubles() {
  if (link.condition === "live" && performance.now() > refusedUntil) refused = [];
  const waiting = describe(link.overdue(OVERDUE_MS), "waiting", "waiting");
  return [...describe(refused, "lost", "dropped"), ...waiting].join(" · ");
}

function hint() {
  if (link.condition !== "live" || !state.guides) return "";
  if (performance.now() < screenHintUntil) return "Keep the screen on: this page cannot.";
  return (!state.sighted && state.progress_line) || host.hint();
}

function show() {
  host.show();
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
}

function showRun(why, working) {
  write("#doing", why ? "" : state.doing);
  $("#doing").classList.toggle("long", state.doing.length > LONG_LINE);
  write("#warning", why ? "" : state.warning);
  write("#time", working ? state.time_left : "");
  write("#score", state.score);
  write("#goal", state.goal);
  write("#way", state.advice || state.way);
  $("#way").classList.toggle("advice", Boolean(state.advice));
  write("#pace", state.pace);
  write("#good small", state.good);
  write("#bad small", state.bad);
  write("#pause", state.paused ? "Go on" : "Pause");
  const switches = { explore: state.may_explore, best: state.best, places: state.sighted };
  for (const [id, on] of Object.entries(switches)) {
    write(`#${id} small`, on ? "on" : "off");
    $(`#${id}`).ariaPressed = on;
  }
  $("#places").hidden = Boolean(why) || !state.has_sight;
  $("#presses").hidden = $("#undo").hidden = !state.teaching;
  $("#explore").hidden = !state.teaching || state.in_study;
  $("#best").hidden = Boolean(why) || $("#explore").hidden;
  $("#guides").hidden = state.presses_only && !state.shares;
  guides ??= new Guides($("#guides"), state.guides, capOf, state.continuous, hold);
  guides.buttons.forEach((button, k) => button.classList.toggle("held", keyGuides.includes(k)));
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

for (const say of [...PRESSES, "stop"]) onPress($(`#${say}`), event => act(say, event));
for (const say in COMMANDS) onTap($(`#${say}`), event => act(say, event), TOGGLES.includes(say));
document.oncontextmenu = event => event.preventDefault();
