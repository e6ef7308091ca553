// An exported policy in JavaScript: npm install, then node play_policy.mjs FILE
// Each line of input is one step's observation in JSON: [numbers], a picture as [row][column] of
// greys or of [R, G, B], or {"image": picture, "sensors": [numbers]}.
// A relative policy reads the pose from the numbers, so give those even if it sees only the picture.
// Each line of output is the task's own action for it. An empty line begins a new game.
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { InferenceSession, Tensor } from "onnxruntime-web";
import protobuf from "protobufjs";

// onnxruntime-web does not give a file's metadata, which is field 14 of an ONNX model.
const { root } = protobuf.parse(`syntax = "proto3";
  message Entry { string key = 1; string value = 2; }
  message Model { repeated Entry metadata = 14; }`);
const file = await readFile(process.argv[2]);
const { metadata } = root.lookupType("Model").decode(file);
const about = JSON.parse(metadata.find((entry) => entry.key === "dtamer").value);
const policy = await InferenceSession.create(file);

function vector(seen) {
  // JSON has null for NaN, on which the policy is idle.
  return new Tensor("float32", [seen].flat(Infinity).map((number) => Number(number ?? NaN)));
}

function picture(seen) {
  return new Tensor("uint8", seen.flat(2), [seen.length, seen[0].length, seen[0][0].length ?? 1]);
}

function inputs(seen) {
  if (about.observe === "state") return { observation: vector(seen) };
  if (about.observe === "image") return { observation: picture(seen.image ?? seen) };
  return { observation: picture(seen.image), sensors: vector(seen.sensors) };
}

function ownAction(action) {
  if (!about.bounds) return [about.codes[Number(action[0])]].flat();
  const point = [...about.held];
  about.codes.forEach((axis, index) => (point[axis] = action[index]));
  return point;
}

const clip = (x, low, high) => Math.min(Math.max(x, low), high);
const LEAD = 0.08; // of an axis's range: how far a command may be driven ahead of a blocked joint

// A relative policy's speeds are added to the last command. The first is the pose.
function move(point, last, seen) {
  const { bounds, relative, pose_at, rest, speed, seconds } = about.relative;
  const state = vector(about.observe === "state" ? seen : seen.sensors).data;
  return bounds.map(([low, high], axis) => {
    const was = (last ?? rest)[axis];
    const pose = pose_at[axis] === null ? was : state[pose_at[axis]];
    if (!Number.isFinite(pose) && last) return was;
    if (!Number.isFinite(pose)) throw new Error("the policy moves from the pose: give its numbers");
    if (!last) return clip(pose, low, high);
    const step = speed * seconds * (high - low);
    const lead = Math.max(LEAD * (high - low), step);
    const reach = [Math.min(was, pose - lead), Math.max(was, pose + lead)];
    const driven = clip(was + step * point[axis], ...reach);
    return clip(clip(relative[axis] ? driven : point[axis], low, high), was - step, was + step);
  });
}

const forget = () => new Tensor("float32", new Float32Array(policy.inputMetadata.at(-1).shape[0]));
let [memory, steps, action, command] = [forget(), 0, null, null];
for await (const line of createInterface({ input: process.stdin })) {
  if (!line) {
    [memory, steps, command] = [forget(), 0, null];
    continue;
  }
  const seen = JSON.parse(line);
  if (steps++ % (about.options.repeat ?? 1) === 0) {
    ({ action, next_memory: memory } = await policy.run({ ...inputs(seen), memory }));
  }
  const own = ownAction(action.data);
  command = about.relative ? move(own, command, seen) : own;
  console.log(command.join(" "));
}
