// node_workload.js SECONDS: parses, walks, sorts and prints a made-up tree for so long.
const assert = require("assert");
const util = require("util");

let seed = 1;
const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;

function grow(depth) {
  const children = depth ? Array.from({ length: 1 + random(4) }, () => grow(depth - 1)) : [];
  return { name: `node-${random(1000)}`, weight: random(100), children };
}

function weigh(tree) {
  return tree.children.reduce((sum, child) => sum + weigh(child), tree.weight);
}

function sorted(tree) {
  return { ...tree, children: tree.children.map(sorted).sort((a, b) => weigh(a) - weigh(b)) };
}

while (process.cpuUsage().user < process.argv[2] * 1e6) {
  const tree = sorted(grow(6));
  assert.deepStrictEqual(JSON.parse(JSON.stringify(tree)), tree);
  util.inspect(tree, { depth: null }).replace(/node-(\d+)/g, (_, number) => number * 2);
}
