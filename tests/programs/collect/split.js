// Spends three parts of its time in heavy() and one in light(), for each line of input.
// Each call spans several samples, so that the split holds even in step with the timer.
function heavy(x) {
  for (let i = 0; i < 15e6; i++) x = (Math.imul(x, 1103515245) + (x >> 7)) | 0;
  return x;
}

function light(x) {
  for (let i = 0; i < 5e6; i++) x = (Math.imul(x, 1103515245) + (x >> 7)) | 0;
  return x;
}

const steps = [heavy, light];
let sink = 1;
require("readline").createInterface({ input: process.stdin }).on("line", () => {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 900000) for (const step of steps) sink = step(sink);
  console.log("done");
});
console.log("ready");
