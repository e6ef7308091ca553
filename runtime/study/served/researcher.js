// The table of participants, kept up to date in place so that its buttons stay under the hand.

const REFRESH_MS = 1000;
const $ = selector => document.querySelector(selector);

async function refresh() {
  const reply = await fetch("").catch(() => null);
  const text = reply?.status < 500 ? await reply.text().catch(() => "") : "";
  const fresh = new DOMParser().parseFromString(text, "text/html"), isSound = fresh.forms.length;
  const [olds, news] = [document, fresh].map(page => page.querySelectorAll("#summary, td"));
  const why = text || "The server cannot be reached.";
  $("#trouble").textContent = isSound ? "" : `This is out of date. ${why}`;
  if (isSound && olds.length !== news.length) $("table").replaceWith(fresh.querySelector("table"));
  news.forEach((cell, k) => {
    if (olds[k]?.isConnected && !cell.isEqualNode(olds[k])) olds[k].replaceWith(cell);
  });
  setTimeout(refresh, REFRESH_MS);
}

addEventListener("DOMContentLoaded", () => {
  $("#summary").after($("#trouble"));
  if ($("#link")) $("#link").value = new URL($("#link").value, location);
  $("#link")?.select();
  history.replaceState(null, "");  // so that a reload does not send the form again
  setTimeout(refresh, REFRESH_MS);
});
