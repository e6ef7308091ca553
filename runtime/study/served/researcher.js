// The table of participants, kept up to date in place so that its buttons stay under the hand.

const REFRESH_MS = 1000;
const ROSTER = `roster${location.search}`;
const $ = selector => document.querySelector(selector);
const rows = new Map();  // by ID
let failure = "";  // of the last thing that the researcher did

const ms = seconds => seconds === null ? "" : `${Math.round(1000 * seconds)} ms`;

function cellsOf(person) {
  return {
    ...person,
    conditions: person.conditions.join(" → "),
    part: [person.part, person.time_left].filter(Boolean).join(", "),
    latency: ms(person.latency) && `${ms(person.latency)}, worst ${ms(person.worst_latency)}`,
    trip: ms(person.round_trip),
  };
}

function newRow(id) {
  const row = document.createElement("tr");
  for (const { className, textContent } of document.querySelectorAll("th")) {
    Object.assign(row.insertCell(), { className }).dataset.heading = textContent;
  }
  for (const [textContent, act] of [["New link", invite], ["Withdraw", withdraw]]) {
    const onclick = () => act(id);
    row.lastChild.append(Object.assign(document.createElement("button"), { textContent, onclick }));
  }
  return rows.set(id, row).get(id);
}

function show({ participants, taken, capacity }) {
  participants.forEach((person, place) => {
    const row = rows.get(person.id) ?? newRow(person.id), cells = cellsOf(person);
    row.className = person.status;
    for (const cell of [...row.cells].slice(0, -1)) {
      const text = String(cells[cell.className]);
      if (cell.textContent !== text) cell.textContent = text;
    }
    if ($("tbody").rows[place] !== row) $("tbody").insertBefore(row, $("tbody").rows[place]);
  });
  for (const [id, row] of rows) {
    if (!participants.some(person => person.id === id) && rows.delete(id)) row.remove();
  }
  const count = status => participants.filter(person => person.status === status).length;
  $("#summary").textContent = `${participants.length} joined, ${count("finished")} finished, `
    + `${count("waiting")} waiting. ${taken} of ${capacity} seats are taken.`;
}

async function ask(fields) {
  const options = fields && { method: "POST", body: new URLSearchParams(fields) };
  const reply = await fetch(ROSTER, options).catch(() => null);
  if (reply?.ok) return reply.json();
  if (reply?.status < 500) throw new Error(await reply.text());
  if (reply?.status === 500) throw new Error("That failed: see the server's terminal.");
  throw new Error("The server cannot be reached.");
}

async function act(fields) {
  failure = "";
  return ask(fields).catch(error => void ($("#trouble").textContent = failure = error.message));
}

function openDialog(selector, id) {
  $(`${selector} bdi`).textContent = id;
  Object.assign($(selector), { returnValue: "" }).showModal();
  deafen();
}

function withdraw(id) {
  $("#withdrawal").onclose = ({ target }) => target.returnValue && act({ do: "withdraw", id });
  openDialog("#withdrawal", id);
}

async function invite(id) {
  const reply = await act({ do: "invite", id });
  if (!reply) return;
  $("#invitation input").value = new URL(reply.link, location);
  openDialog("#invitation", id);
  $("#invitation input").select();
}

async function refresh() {
  try {
    show(await ask());
    $("#trouble").textContent = failure;
  } catch (error) {
    $("#trouble").textContent = `This is out of date. ${error.message}`;
  }
  setTimeout(refresh, REFRESH_MS);
}

addEventListener("DOMContentLoaded", () => {
  $("#summary").after($("#trouble"));
  refresh();
});
