// The pages of text and questions. They outlast a reload, and a server that is away for a while.

const CALL_MS = 2000, DESK_CALL_MS = 300, RETRY_MS = 1000, REDIRECT_MS = 2000;
const AWAY = [502, 503, 504];  // as a proxy says it
const $ = selector => document.querySelector(selector);
const pause = ms => new Promise(done => setTimeout(done, ms));
const draftName = () => `dtamer ${location.search} ${document.body.dataset.part}`;

function storage(use) {
  try {
    return use(sessionStorage);
  } catch { /* it may be switched off */ }
}

function keepDraft(form) {
  const draft = new URLSearchParams(storage(kept => kept.getItem(draftName())) ?? "");
  for (const [name, value] of draft) if (form.elements[name]) form.elements[name].value = value;
  form.oninput = () => storage(kept => kept.setItem(draftName(), fieldsOf(form)));
}

function fieldsOf(form) {
  return new URLSearchParams(new FormData(form));
}

async function send(form) {
  const button = form.querySelector("button");
  button.disabled = true;
  for (;; await pause(RETRY_MS)) {
    const reply = await fetch("", { method: "POST", body: fieldsOf(form) }).catch(() => null);
    if (reply?.ok) break;
    if (reply && !AWAY.includes(reply.status)) {
      const plain = reply.headers.get("Content-Type")?.startsWith("text/plain");
      const failed = "That could not be saved. Try again, and if it fails, tell the researcher.";
      $("#trouble").textContent = plain ? await reply.text() : failed;
      button.disabled = false;
      return $("#trouble").scrollIntoView();
    }
    $("#trouble").textContent = "No connection. Keep this page open: it is still trying.";
  }
  storage(kept => kept.removeItem(draftName()));
  location.replace(location.pathname + location.search);  // a reload may pass for a new visit
}

// This keeps their seat, or their place in the queue.
async function call(part) {
  for (;;) {
    await pause(part === "running" ? DESK_CALL_MS : CALL_MS);
    const address = `${part === "waiting" ? "turn" : "here"}${location.search}`;
    const now = await fetch(address).then(reply => reply.json()).catch(() => null);
    if (now && now.part !== part) return location.reload();
    if (now?.place) $("#place").textContent = now.place;
  }
}

history.scrollRestoration = "manual";  // each part is at the same address, and begins at its top
addEventListener("pageshow", event => event.persisted && location.reload());
addEventListener("DOMContentLoaded", () => {
  const form = $("form[method=post]"), { part, whose } = document.body.dataset;
  // A guest's tab keeps their ID, as the bare link is for the next person too.
  if (whose.includes("=guest-")) {
    const query = new URLSearchParams(location.search);
    new URLSearchParams(whose).forEach((id, name) => query.set(name, id));
    history.replaceState(null, "", `?${query}`);
  }
  for (const link of document.querySelectorAll("a[data-own]")) link.search = location.search;
  if (form) {
    keepDraft(form);
    form.onsubmit = event => {
      event.preventDefault();
      send(form);
    };
  }
  if (part) call(part);
  // Only once, so that they can come back to withdraw.
  if ($("a[data-soon]") && !storage(kept => kept.getItem(draftName()))) {
    setTimeout(() => {
      storage(kept => kept.setItem(draftName(), "sent on"));
      $("a[data-soon]").click();
    }, REDIRECT_MS);
  }
});
