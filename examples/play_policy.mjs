// An exported policy in JavaScript: npm install, then node play_policy.mjs FILE
// Each line of input is one step's observation in JSON: [numbers], a picture as [row][column] of
// greys or of [R, G, B], or {"image": picture, "sensors": [numbers]}.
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
  if (about.observe === "image") return { observation: picture(seen) };
  return { observation: picture(seen.image), sensors: vector(seen.sensors) };
}

function ownAction(action) {
  if (!about.bounds) return [about.codes[Number(action[0])]].flat();
  const point = [...about.held];
  about.codes.forEach((axis, index) => (point[axis] = action[index]));
  return point;
}

const forget = () => new Tensor("float32", new Float32Array(policy.inputMetadata.at(-1).shape[0]));
let [memory, steps, action] = [forget(), 0, null];
for await (const line of createInterface({ input: process.stdin })) {
  if (!line) {
    [memory, steps] = [forget(), 0];
    continue;
  }
  if (steps++ % (about.options.repeat ?? 1) === 0) {
    ({ action, next_memory: memory } = await policy.run({ ...inputs(JSON.parse(line)), memory }));
  }
  console.log(ownAction(action.data).join(" "));
}
