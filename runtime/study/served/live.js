// The phone's page, as a participant's: for games by hand, practice and teaching.

const PART = {{ part | tojson }};
const ENDINGS = {
  elsewhere: ["This is open somewhere else", "You can go on there, or here."],
  idle: ["You were away for a while", "What you have done is saved."],
  failed: [
    "Something went wrong on our side",
    "What you have done is saved. Try again, and if that fails, tell the researcher.",
  ],
};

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
  if (state.waits) return "The game waits for your move";
  if (PART.name === "play") return "Hold an action to take it";
  return [
    state.shares && "The bars show how it leans",
    !state.presses_only && "Hold an action to guide",
  ].filter(Boolean).join(" · ");
}

function showMore() {
  const ended = link.condition === "ended";
  // A press that is waiting may be what the learner fails on, each time that it is sent.
  if (ended && ["next", "failed"].includes(state.ending)) link.giveUp();
  if (ended && !ENDINGS[state.ending] && !leaving) {
    leaving = true;
    location.reload();
  }
  $("#again").hidden = !(ended ? ENDINGS[state.ending] : state?.paused && state.answering);
  $("#withdraw").hidden = $("#again").hidden;
  if (!state?.guides) return;
  document.body.classList.toggle("watching", state.presses_only);
  document.body.classList.toggle("bars", Boolean(state.shares));
  guides?.buttons.forEach((button, guide) => {
    button.disabled = state.presses_only;
    if (!state.shares) return;
    button.style.setProperty("--share", button.dataset.share = `${state.shares[guide]}%`);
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
  else if (!link.overdue(0).some(({ say }) => say === "pause")) act("pause", event);
});
onTap(add("#cover", "button", "withdraw", "Withdraw from the study"), () => {
  location.assign(`withdraw${location.search}`);
});
document.body.classList.toggle("playing", PART.name === "play");

const address = new URL(`link${location.search}`, location);
address.searchParams.set("part", PART.name);
begin(address, { situation, hint: hintFor, storageKey: PART.storage, show: showMore });
