// What has just appeared takes no tap, click or key, as that was meant for what was there before.
// Each one that comes meanwhile makes the wait longer, up to a limit.

const DEAF_MS = {{ 1000 * limits.DEAF_SECONDS }}, LONGEST_MS = 4 * DEAF_MS;
const root = document.documentElement;
let deafSince, hearing;

function deafen(since = performance.now()) {
  deafSince = since;
  root.classList.add("deaf");  // which text.css keeps from the pointer
  clearTimeout(hearing);
  const wait = Math.min(DEAF_MS, since + LONGEST_MS - performance.now());
  hearing = setTimeout(() => root.classList.remove("deaf"), wait);
}

for (const kind of ["pointerdown", "pointerup", "keydown"]) {
  addEventListener(kind, event => {
    const deaf = root.classList.contains("deaf");
    const acts = /^(Enter| |Arrow.*)$/.test(event.key) && !event.target.matches("textarea, #id");
    if (acts && (deaf || (event.repeat && !event.key.startsWith("Arrow")))) event.preventDefault();
    if (deaf && (acts || !event.key)) deafen(deafSince);
  }, true);
}
addEventListener("DOMContentLoaded", () => deafen());
deafen();
