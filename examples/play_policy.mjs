// An exported policy in JavaScript: npm install, then node play_policy.mjs FILE
// Each line of input is an observation in JSON: [numbers], or a picture as [row][column][R, G, B].
// Each line of output is its action. An empty line begins a new game.
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { InferenceSession, Tensor } from "onnxruntime-web";

const policy = await InferenceSession.create(await readFile(process.argv[2]));
const [input, remembered] = policy.inputMetadata;
const forget = () => new Tensor("float32", new Float32Array(remembered.shape[0]));
const shapeOf = (array) => (Array.isArray(array) ? [array.length, ...shapeOf(array[0])] : []);

let memory = forget();
for await (const line of createInterface({ input: process.stdin })) {
  if (!line) {
    memory = forget();
    continue;
  }
  const seen = JSON.parse(line);
  const observation = new Tensor(input.type, seen.flat(2), shapeOf(seen));
  const { action, next_memory } = await policy.run({ observation, memory });
  memory = next_memory;
  console.log(action.data.join(" "));
}
