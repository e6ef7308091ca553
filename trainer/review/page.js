"use strict";
// All times are in milliseconds of the run's clock. `step` counts from 0.

const NEAR_MS = 8000;  // either side of the step
const LANE = 48;  // pixels, for a plot
const $ = selector => document.querySelector(selector);
const story = JSON.parse($("#story").textContent), { steps, presses, games } = story;
const count = steps.applied.length, end = steps.ms[count], axes = story.bounds, video = $("video");
let step = 0, chosen = null, playing = null;  // `playing` is the wall clock at the run's 0

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const colour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const word = press => (press.value > 0 ? "good" : "bad");
const clock = ms => {
  const tenths = Math.floor(Math.max(ms, 0) / 100);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
};
const more = story.actions.length > 4 ? ", …" : "";
const label = action =>
  axes ? action.slice(0, 4).map((x, k) => `${story.actions[k]} = ${x}`).join(", ") + more
    : story.actions[action];
const range = values => values.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);
const share = (x, [low, high]) => (high > low ? (x - low) / (high - low) : 0.5);
const ranges = story.sensors.map((_, k) => range(steps.state.map(state => state[k])));
// A minute just before the step, in which the agent has not yet taken it in.
const minute = k => Math.floor(steps.ms[k] / 6) / 10000;
const stepAt = ms => Math.max(steps.applied.findLastIndex((_, k) => steps.ms[k] <= ms), 0);

function go(to) {
  stop();
  step = Math.max(0, Math.min(count - 1, to));
  if (step < story.filmed) video.currentTime = (steps.ms[step] + steps.ms[step + 1]) / 2000;
  show();
}

// Go to the middle of the press's credit: the step by which half of it has been given.
function choose(index) {
  $("#presses [aria-current]")?.removeAttribute("aria-current");
  const list = $("#presses"), button = list.children[index], { credit, t } = (chosen = presses[index]);
  button.ariaCurrent = true;
  list.scrollTop = button.offsetTop - list.offsetTop - 80;
  let given = 0;
  const middle = credit?.shares.findIndex(share => (given += share) >= 0.5);
  go(middle >= 0 ? credit.first + middle : stepAt(1000 * t));
}

function stop() {
  playing = null;
  video.pause();
  $("#play").textContent = "Play";
}

function play() {
  if (step === count - 1) go(0);
  const began = (playing = performance.now() - steps.ms[step]);
  $("#play").textContent = "Pause";
  if (step < story.filmed) video.play().catch(stop);
  (function turn() {
    if (playing !== began) return;
    step = stepAt(step < story.filmed - 1 ? 1000 * video.currentTime : performance.now() - began);
    show();
    if (step === count - 1) stop();
    else requestAnimationFrame(turn);
  })();
}

function row(name, cells) {
  const line = make("tr");
  line.append(make("th", { textContent: name }));
  for (const [text, share, className = ""] of cells) {
    line.appendChild(make(share === undefined ? "th" : "td", { textContent: text, className }))
      .style.setProperty("--share", `${share}%`);
  }
  return line;
}

function choiceCell(choice, k) {
  if (axes) return [choice[k], 100 * share(choice[k], axes[k])];
  return choice.at(-1) === k ? [`${choice[k]}% chosen`, choice[k], "chosen"] : [`${choice[k]}%`, choice[k]];
}

function describeCredit() {
  if (!chosen) return presses.length ? "Choose a press to see what it was credited to." : "";
  const said = `The "${word(chosen)}" at ${clock(1000 * chosen.t)}`;
  const undone = chosen.undone ? " It was then undone." : "";
  if (!chosen.credit) return `${said}: the log does not say what it was credited to.${undone}`;
  const { first, shares } = chosen.credit, totals = new Map();
  if (!shares.length) return `${said} came too early or too late to credit any step.${undone}`;
  shares.forEach((share, k) => {
    const name = label(steps.applied[first + k]);
    totals.set(name, (totals.get(name) ?? 0) + share);
  });
  const most = [...totals].sort((a, b) => b[1] - a[1]).slice(0, 3);
  const named = most.map(([name, share]) => `${name} (${Math.round(100 * share)}%)`).join("; ");
  return `${said} was credited to steps ${first + 1} to ${first + shares.length}${axes ? "" : `: ${named}`}.${undone}`;
}

function show() {
  const borrowed = step < story.replayed, cut = games.some(game => game.cut && game.step === step + 1);
  const how = borrowed ? "The first run did" : { g: "Guided", e: "Exploring" }[steps.how[step]] ?? "Doing";
  const whose = borrowed ? "the first run's " : "", limit = cut ? ", cut by the step limit" : "";
  const score = steps.score[step] || cut ? `, ${whose}score ${steps.score[step]}${limit}` : "";
  $("#when").textContent = `${clock(steps.ms[step])}, step ${step + 1} of ${count}${score}`;
  const lost = story.lost.some(([from, to]) => from <= steps.ms[step] && steps.ms[step] < to);
  $("#doing").textContent = `${how}: ${label(steps.applied[step])}`;
  $("#lost").hidden = !lost;
  $("#credit").textContent = describeCredit();
  const state = steps.state[step];
  const numbers = story.sensors.map((name, k) => row(name, [[state[k], 100 * share(state[k], ranges[k])]]));
  $("#state").replaceChildren(...numbers);
  if (steps.then) {
    const columns = [["It thought then", steps.then], ["It would now", steps.now]].filter(([, each]) => each);
    const rows = story.actions.map((name, k) => row(name, columns.map(([, each]) => choiceCell(each[step], k))));
    $("#choice").replaceChildren(row("", columns.map(([title]) => [title])), ...rows);
  }
  video.hidden = step >= story.filmed;
  Object.assign($("#moment"), { value: step, ariaValueText: $("#when").textContent });
  $("#until").textContent = `${story.command} --until ${minute(Math.max(step, 1))}`;
  $("#since").textContent = `${story.command} --since ${minute(step)}`;
  drawNear();
  drawWhole();
  if (story.sensors.length) drawPlots();
  if (story.command) drawProgress();
}

// A blank timeline from `from` to `to`, on which a click goes to a press or else to a step.
function timeline(canvas, from, to) {
  const { clientWidth: width, clientHeight: height } = canvas, pen = canvas.getContext("2d");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  const x = ms => ((ms - from) / (to - from)) * width, foot = height - 30;
  const box = (name, ...rectangle) => {
    pen.fillStyle = colour(name);
    pen.fillRect(...rectangle);
  };
  const write = (text, left, top, align = "left") => {
    Object.assign(pen, { fillStyle: colour("faint"), textAlign: align }).fillText(text, left, top);
  };
  const curve = points => {
    Object.assign(pen, { strokeStyle: colour("blue"), lineWidth: 1.5 }).beginPath();
    for (const [ms, y] of points) pen.lineTo(x(ms), y);
    pen.stroke();
  };
  for (const [from, to] of story.lost) box("brown", x(from), 0, Math.max(x(to) - x(from), 1), height);
  const inks = { good: colour("good"), bad: colour("bad") }, thick = to - from > 60000 ? 1 : 4;
  for (const press of presses) {
    pen.fillStyle = press === chosen ? colour("ink") : inks[word(press)];
    pen.globalAlpha = press.undone ? 0.3 : 1;
    pen.fillRect(x(1000 * press.t) - thick / 2, foot + (press.value > 0 ? 3 : 16), thick, 12);
  }
  pen.globalAlpha = 1;
  canvas.onclick = ({ offsetX, offsetY }) => {
    const gaps = presses.map(press => Math.abs(x(1000 * press.t) - offsetX));
    const nearest = gaps.reduce((best, gap, k) => (gap < gaps[best] ? k : best), 0);
    if (offsetY > foot && gaps[nearest] < 12) choose(nearest);
    else go(stepAt(from + (offsetX / width) * (to - from)));
  };
  box("faint", x(steps.ms[step]), 0, 1, height);
  return { pen, x, width, foot, box, write, curve };
}

function drawNear() {
  const from = steps.ms[step] - NEAR_MS, to = steps.ms[step] + NEAR_MS;
  const { pen, x, foot, box, write } = timeline($("#near"), from, to);
  const lane = foot / story.actions.length, { first, shares = [] } = chosen?.credit ?? {};
  const span = k => [x(steps.ms[k]), x(steps.ms[k + 1]) - x(steps.ms[k])], most = Math.max(...shares);
  shares.forEach((share, k) => {
    const [left, width] = span(first + k);
    box("dim", left, foot, width, (-foot * share) / most);
  });
  for (let k = stepAt(from), last = stepAt(to); k <= last; k++) {
    const [left, width] = span(k), action = steps.applied[k];
    const levels = axes ? action.map((value, j) => j + 0.9 - 0.8 * share(value, axes[j])) : [action + 0.5];
    for (const level of levels) box(steps.how[k] ? "amber" : "ink", left, level * lane - 2, width, 4);
  }
  if (lane >= 11) {
    box("page", 0, 0, 8 + Math.max(...story.actions.map(name => pen.measureText(name).width)), foot);
    story.actions.forEach((name, k) => write(name, 4, (k + 0.5) * lane + 4));
  }
}

// Each number has a lane, which spans all that it was during the run.
function drawPlots() {
  const from = steps.ms[step] - NEAR_MS, to = steps.ms[step] + NEAR_MS, first = stepAt(from);
  const { width, box, write, curve } = timeline($("#plots"), from, to), states = steps.state.slice(first, stepAt(to) + 1);
  story.sensors.forEach((name, k) => {
    const floor = (k + 1) * LANE;
    curve(states.map((state, j) => [steps.ms[first + j], floor - 3 - (LANE - 18) * share(state[k], ranges[k])]));
    box("raised", 0, floor, width, 1);
    write(`${name} = ${steps.state[step][k]}`, 4, floor - LANE + 13);
    write(ranges[k].join(" to "), width - 4, floor - LANE + 13, "right");
  });
}

function drawWhole() {
  const { x, width, foot, box, write, curve } = timeline($("#whole"), 0, end);
  const scored = games.filter(game => game.score !== null), bounds = range(scored.map(game => game.score));
  const y = score => foot - 8 - share(score, bounds) * (foot - 16);
  curve(scored.map(({ t, score }) => [1000 * t, y(score)]));
  for (const { t, score, cut } of scored) {
    if (cut) write("cut", x(1000 * t) - 4, y(score) + 4, "right");
    box("blue", x(1000 * t) - 2, y(score) - 2, 4, 4);
  }
  for (const score of scored.length ? new Set(bounds) : []) write(score, 4, y(score) + 4);
  write(clock(end), width - 4, foot - 2, "right");
}

function drawProgress() {
  const { foot, write, curve } = timeline($("#progress"), 0, end), y = level => foot - 8 - level * (foot - 16);
  const points = story.signs.filter(sign => sign.level !== null).map(sign => [steps.ms[sign.step], y(sign.level)]);
  curve(points.flatMap(([ms, height], k) => [[ms, height], [points[k + 1]?.[0] ?? end, height]]));
  for (const level of [0, 0.5, 1]) write(`${100 * level}%`, 4, y(level) + 4);
  const { level, foreseen, presses, takeovers, advice } = story.signs.findLast(sign => sign.step <= step);
  $("#sign").textContent = [
    level === null ? "Too few presses to tell" : `${Math.round(100 * level)}% at this moment`,
    presses && `it foresaw ${foreseen} of the last ${presses} presses`,
    takeovers && `takeovers in two minutes: ${takeovers}`, advice,
  ].filter(Boolean).join(" · ");
}

document.title = $("h1").textContent = `${story.name}: ${story.task}`;
const cuts = games.filter(game => game.cut).length;
$("#about").textContent = [
  story.date.slice(0, 10), story.learner && `learner ${story.learner}`, story.began.length && `began from ${story.began.join(" and ")}`,
  `${presses.length} presses`, `${games.length - cuts} games finished`, cuts && `${cuts} cut by the step limit`,
  story.lost.length && `times lost: ${story.lost.length}, in brown on the timelines`,
].filter(Boolean).join(" · ");
for (const [name, shown] of Object.entries({ replayed: story.replayed, taught: story.command, sensed: story.sensors.length })) {
  for (const part of document.getElementsByClassName(name)) part.hidden = !shown;
}
$("#notes").textContent = story.notes.join(" ");
presses.forEach((press, index) => $("#presses").append(make("button", {
  textContent: `${clock(1000 * press.t)} ${word(press)}`,
  className: word(press) + (press.undone ? " undone" : ""),
  onclick: () => choose(index),
})));
$("#filters").onchange = event => ($("#presses").dataset.filter = event.target.value);
$("#back").onclick = () => go(step - 1);
$("#on").onclick = () => go(step + 1);
$("#play").onclick = () => (playing === null ? play() : stop());
document.onkeydown = ({ key, target }) => {
  const way = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (way && target.tagName !== "INPUT") go(step + way);
};
Object.assign($("#moment"), { max: count - 1, oninput: event => go(Number(event.target.value)) });
$("#plots").style.height = `${LANE * story.sensors.length + 30}px`;
for (const code of document.querySelectorAll("code")) {
  code.nextElementSibling.onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(code.textContent);
  };
}
window.onresize = show;
if (story.film) {
  const text = atob(story.film), bytes = new Uint8Array(text.length).map((_, k) => text.charCodeAt(k));
  video.src = URL.createObjectURL(new Blob([bytes], { type: "video/webm" }));
}
show();
