// The page as a remote for `dtamer train` and its kin.

const ASK_MS = 500;
const address = new URL(`link${location.search}`, location);
let crowded = "";  // the server's words

// A headline and what to do, when the run is not simply going on.
function situation() {
  const robot = state?.robot ? " Check that the robot has stopped." : "";
  const folder = state?.folder;
  const restart = folder ? `go on with dtamer train --resume ${folder}` : "start it again";
  switch (link.condition) {
    case "ended": {
      const { saved, error, again } = state.ending;
      if (error) return ["The run has failed", `${error}.${robot}`];
      if (state.touring) return ["It is recorded", "If teaching follows, it will open here."];
      if (again) return ["The run has ended", "When it starts again, it will open here."];
      if (!saved) return ["The run has ended", "You can close this page."];
      const place = state.in_study ? "" : `It is saved in ${saved}. `;
      return ["The run is saved", `${place}You can close this page.`];
    }
    case "connecting":
      return ["Connecting", ""];
    case "silent":
      return ["No connection", "Check the Wi-Fi, and that dtamer runs. This page keeps trying."];
    case "closed":
      if (crowded) return ["Too many pages", crowded];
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

// A browser does not say why a WebSocket was refused, so the page asks. After pretraining, and when
// a service starts again, the next run is served at the same address.
async function ask() {
  const get = url => fetch(url).catch(() => null);
  const answer = !["live", "ended"].includes(link.condition) && await get(address);
  crowded = answer?.status === 503 ? await answer.text() : "";
  if (state?.ending?.again && (await get(location))?.ok) return location.reload();
  setTimeout(ask, ASK_MS);
}

begin(address, {
  situation,
  storageKey: `dtamer ${location.search}`,
  hint: () => state.presses_only ? "" : state.leaning || "Hold an action to guide",
  show: () => state?.ending && link.giveUp(),
});
setTimeout(ask, ASK_MS);
