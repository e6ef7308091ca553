// The phone's page, as a participant's: for games by hand, practice and teaching.

{% include "keys.js" %}

const PART = {{ part | tojson }};
const SIGHTS = 40;  // that are remembered, as an event may be handled some pictures late
const ENDINGS = {
  elsewhere: ["This is open somewhere else", "You can go on there, or here."],
  idle: ["You were away for a while", "What you have done is saved."],
  failed: [
    "Something went wrong on our side",
    "What you have done is saved. Try again, and if that fails, tell the researcher.",
  ],
};

const sights = [];  // the run's time at each picture, and when that was drawn
let leaving = false;

function situation() {
  switch (link.condition) {
    case "ended":
      return ENDINGS[state.ending] ?? ["One moment", ""];
    case "silent":
    case "closed":
      return ["No connection", "The clock is stopped. Keep this page open: it goes on by itself."];
  }
  if (link.condition === "connecting" || !state.answering) return ["Getting ready", ""];
  if (state.closing && !state.paused) return ["Time is up", ""];
  return state.paused ? ["Paused", "The clock is stopped."] : ["", ""];
}

function hintFor() {
  if (!state.guides) return "";
  if (state.waits) return "The game waits for your move";
  if (state.words) return "Hold an action to take it";
  return [
    state.shares && "The bars show how it leans",
    !state.presses_only && "Hold an action to guide",
  ].filter(Boolean).join(" · ");
}

function onShown({ t }) {
  if (t === undefined) return;
  sights.push({ t, at: performance.now() });
  sights.splice(0, sights.length - SIGHTS);
}

// A press is about the picture that was on show.
function stamp(event) {
  const at = timeOf(event), sight = sights.findLast(each => each.at <= at) ?? sights[0];
  if (!sight || state.closing || state.ending) return undefined;
  return { seen: sight.t, age: Math.max(0, Math.round(at - sight.at)) };
}

function showMore() {
  const ended = link.condition === "ended";
  // A press that is waiting may be what the learner fails on, each time that it is sent.
  if (ended && ["next", "failed"].includes(state.ending)) link.forget();
  if (ended && !ENDINGS[state.ending] && !leaving) {
    leaving = true;
    location.reload();
  }
  $("#again").hidden = !(ended ? ENDINGS[state.ending] : state?.paused && state.answering);
  $("#withdraw").hidden = $("#again").hidden;
  if (!state?.guides) return;
  document.body.classList.toggle("watching", state.presses_only);
  document.querySelectorAll("#guides button:not(#more)").forEach((button, guide) => {
    const share = state.shares && `${state.shares[guide]}%`;
    if (share && share !== button.dataset.share) {
      button.style.setProperty("--share", button.dataset.share = share);
    }
    if (!state.presses_only && capOf(guide)) button.dataset.key ??= capOf(guide);
    button.classList.toggle("held", keyGuides.includes(guide));
  });
}

function add(parent, tag, id, textContent) {
  const element = Object.assign(document.createElement(tag), { id, textContent });
  $(parent).append(element);
  return element;
}

add("#summary", "h1", "title", document.title = PART.title);
onTap(add("#cover", "button", "again", "Go on"), event => {
  if (link.condition === "ended") location.reload();
  else command({ say: "pause" }, event);
});
onTap(add("#cover", "button", "withdraw", "Withdraw from the study"), () => {
  location.assign(`withdraw${location.search}`);
});
for (const [id, key] of Object.entries({ good: "↑", bad: "↓", undo: "⌫", pause: "Space" })) {
  $(`#${id}`).dataset.key = key;
}
if (PART.name === "play") {
  document.body.classList.add("playing");
  GUIDE.height *= 1.7;  // they are all that a player has
}
GUIDE.across = 130;

const address = new URL(`link${location.search}`, location);
address.searchParams.set("part", PART.name);
begin(address, { situation, hint: hintFor, storageKey: PART.storage, onShown, stamp, show: showMore });
showMore();
