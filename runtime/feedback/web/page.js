// What the page shows of a run, and what its buttons say.

const NOTICE_MS = 600, DROPPED_MS = 6000, OVERDUE_MS = 500, SCREEN_HINT_MS = 15000;
const PRESSES = ["good", "bad"];
const COMMANDS = {
  undo: "Undo", pause: "Pause", explore: "Exploring", slower: "Slower", faster: "Faster",
  release: "Release", quit: "End", places: "Places",
};
const $ = selector => document.querySelector(selector);

let state, guides, noticeTimer, wasLive = false;
let lostPresses = 0, dropped = { names: new Set(), until: 0 }, screenHintUntil;

const link = new Link(new URL(`link${location.search}`, location), {
  onState(next) {
    if (state && next.notice[0] > state.notice[0]) flash(next.notice[1]);
    state = next;
    show();
  },
  async onPicture(jpeg) {
    const image = await createImageBitmap(jpeg);
    const canvas = Object.assign($("canvas"), { width: image.width, height: image.height });
    canvas.getContext("2d").drawImage(image, 0, 0);
    image.close();
  },
  onRefused: refuse,
  onChange: show,
});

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
  if (event.type !== "pointerdown") link.say({ say: -1 }, event, { keeps: true, urgent: true });
  if (held.length) command({ say: held.at(-1), held }, event);
}

// A headline and what to do, when the run is not simply going on.
function situation() {
  const robot = state?.robot ? " Check that the robot has stopped." : "";
  const resumable = state?.teaching && !state.in_study;
  const restart = resumable ? "go on with dtamer train --resume" : "start it again";
  switch (link.condition) {
    case "ended": {
      const { saved, error } = state.ending;
      if (error) return ["The run has failed", `${error}.${robot}`];
      if (!saved) return ["The run has ended", "You can close this page."];
      const place = state.in_study ? "" : `It is saved in ${saved}. `;
      return ["The run is saved", `${place}You can close this page.`];
    }
    case "connecting":
      return ["Connecting", ""];
    case "silent":
      return ["No connection", "Check the Wi-Fi, and that dtamer runs. This page keeps trying."];
    case "closed":
      return [
        "dtamer cannot be reached",
        `Check the Wi-Fi, and its terminal. If it was killed, ${restart}.${robot}`,
      ];
  }
  if (!state.answering) {
    return ["The agent is not answering", `Wait, or press Ctrl-C twice in its terminal.${robot}`];
  }
  if (state.stopped) return [state.doing, "Release the stop to go on."];
  return [state.paused ? "Paused" : "", ""];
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
  return state.presses_only ? "" : state.leaning || "Hold an action to guide";
}

function show() {
  const live = link.condition === "live", working = live && state.answering;
  const [why, advice] = situation(), trouble = troubles();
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
  if (!state) return;
  write("#doing", why ? "" : state.doing);
  write("#time", working ? state.time_left : "");
  write("#score", state.score);
  write("#pace", state.pace);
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
  $("#guides").hidden = state.presses_only;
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

for (const say of PRESSES) {
  onPress($(`#${say}`), event => link.say({ say }, event, { keeps: true }));
}
onPress($("#stop"), event => link.say({ say: "stop" }, event, { keeps: true, urgent: true }));
for (const say in COMMANDS) onTap($(`#${say}`), event => command({ say }, event));
document.oncontextmenu = event => event.preventDefault();
