// The page as a remote for `dtamer train` and its kin.

// A headline and what to do, when the run is not simply going on.
function situation() {
  const robot = state?.robot ? " Check that the robot has stopped." : "";
  const resumable = state?.teaching && !state.in_study;
  const restart = resumable ? "go on with dtamer train --resume" : "start it again";
  switch (link.condition) {
    case "ended": {
      const { saved, error } = state.ending;
      if (error) return ["The run has failed", `${error}.${robot}`];
      if (state.touring) return ["It is recorded", "If teaching follows, it will open here."];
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

// After pretraining, teaching is served at the same address.
const reopen = () => fetch(location).then(answer => answer.ok && location.reload(), () => {});
setInterval(() => state?.ending && state.touring && reopen(), 2000);

onPress($("#stop"), event => link.say({ say: "stop" }, event, { keeps: true, urgent: true }));
begin(new URL(`link${location.search}`, location), {
  situation,
  hint: () => state.presses_only ? "" : state.leaning || "Hold an action to guide",
});
