// The page's half of the link. stream.py is the other.
// It numbers what is said, sends it again until it is answered, and keeps itself connected.

const TEND_MS = 100, RETRY_MS = 300;
const RENEW_MS = 2000;  // of silence past the limit, before another connection is tried
const CONNECT_MS = 8000;  // a browser may hold back a new connection for 5 s
const MAX_UNANSWERED = 60;  // so that sending them all again keeps within the server's rate
const MAX_EVENT_AGE_MS = 1000;

// When an event happened, on the clock of performance.now(). Not every browser stamps it so.
function timeOf(event) {
  const now = performance.now(), age = now - event.timeStamp;
  return age >= 0 && age < MAX_EVENT_AGE_MS ? event.timeStamp : now;
}

class Link {
  #url; #listener; #storageKey; #socket; #beatTimer;
  #unanswered = new Map();  // by number, oldest first
  #count = 0; #name = crypto.getRandomValues(new Uint32Array(2)).join("-");
  #picture;  // that waits for its state
  #limits = { silent_ms: 1000 };  // the server's, once it has replied
  #heardAt = performance.now(); #triedAt = 0;
  #greeted = false; #closed = false; #ended = false;

  // The listener has onState(changes, jpeg), onRefused(message) and onChange().
  // A message is refused only when it is certain that it has not counted, and never will.
  // What keeps is stored under `storageKey` until it is answered, for the next page to send.
  constructor(url, listener, storageKey) {
    this.#url = new URL(url);
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    this.#url.searchParams.set("page", this.#name);
    this.#url.searchParams.set("ahead", "");
    this.#listener = listener;
    this.#storageKey = storageKey;
    this.#restore();
    // A page that cannot be seen has no stop button to offer, so it hangs up, which stops a robot.
    document.addEventListener("visibilitychange", () => document.hidden && this.#hangUp());
    setInterval(() => this.#tend(), TEND_MS);
    this.#connect();
  }

  // "live", "connecting", "silent", "closed" from the far end, or "ended" with the run.
  get condition() {
    if (this.#ended) return "ended";
    if (this.#silence < this.#limits.silent_ms) return this.#greeted ? "live" : "connecting";
    return this.#closed ? "closed" : "silent";
  }

  // The messages that have had no answer for that long.
  overdue(ms) {
    const messages = [...this.#unanswered.values()].map(({ message }) => message);
    return messages.filter(({ at }) => performance.now() - at > ms);
  }

  // With `keeps`, it is worth sending late. An `urgent` one is sent however many are waiting.
  say(fields, event, { keeps = false, urgent = false } = {}) {
    const message = { ...fields, at: timeOf(event), n: ++this.#count };
    const full = this.#unanswered.size >= MAX_UNANSWERED && !(urgent && this.condition === "live");
    if (this.#ended || full || !(keeps || this.condition === "live")) {
      return this.#listener.onRefused(message);
    }
    this.#unanswered.set(message.n, { message, keeps });
    if (keeps) this.#store();
    this.#send(message);
  }

  // Give up what is waiting, as there is no longer a run to take it.
  giveUp() {
    for (const number of this.#unanswered.keys()) this.#settle(number, false);
  }

  #store() {
    const kept = [...this.#unanswered.values()].filter(({ keeps }) => keeps)
      .map(({ message }) => ({ page: this.#name, ...message, at: 0 }));
    try {
      if (kept.length) localStorage.setItem(this.#storageKey, JSON.stringify(kept));
      else localStorage.removeItem(this.#storageKey);
    } catch { /* with storage switched off, they last as long as the page */ }
  }

  #restore() {
    try {
      for (const message of JSON.parse(localStorage.getItem(this.#storageKey)) ?? []) {
        this.#unanswered.set(message.n, { message, keeps: true });
        this.#count = message.n;
      }
    } catch { /* as above */ }
  }

  get #silence() {
    return performance.now() - this.#heardAt;
  }

  get #open() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  #send(message) {
    if (this.#open) this.#socket.send(JSON.stringify(message));
  }

  #beat() {
    const [from = this.#count + 1] = this.#unanswered.keys();
    this.#send({ say: "beat", at: performance.now(), from });
  }

  #connect() {
    this.#triedAt = performance.now();
    this.#socket = Object.assign(new WebSocket(this.#url), {
      onopen: () => {
        this.#beat();
        for (const { message } of this.#unanswered.values()) this.#send(message);
      },
      onmessage: ({ data }) => this.#hear(data),
      onclose: () => {
        this.#hangUp();
        this.#closed = true;
      },
    });
  }

  #hangUp() {
    if (!this.#socket) return;
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    clearTimeout(this.#beatTimer);
    this.#socket = undefined;
    this.#greeted = false;
  }

  #hear(data) {
    this.#heardAt = performance.now();
    if (typeof data !== "string") return this.#picture = data;
    const { link, ...changes } = JSON.parse(data);
    if (link) {
      [this.#limits, this.#greeted, this.#closed] = [link, true, false];
      for (const [number, taken] of link.answers) this.#settle(number, taken);
      this.#beatTimer = setTimeout(() => this.#beat(), link.beat_ms);
    }
    if (this.#ended = Boolean(changes.ending)) this.#hangUp();
    this.#listener.onState(changes, this.#picture);
    this.#picture = undefined;
  }

  #settle(number, taken) {
    const entry = this.#unanswered.get(number);
    this.#unanswered.delete(number);
    if (entry?.keeps) this.#store();
    if (entry && !taken) this.#listener.onRefused(entry.message);
  }

  #tend() {
    const sinceTried = performance.now() - this.#triedAt;
    const patience = this.#open ? this.#limits.silent_ms + RENEW_MS : CONNECT_MS;
    if (Math.min(this.#silence, sinceTried) > patience) this.#hangUp();
    if (!(this.#socket || this.#ended || document.hidden) && sinceTried > RETRY_MS) this.#connect();
    this.#listener.onChange();
  }
}
