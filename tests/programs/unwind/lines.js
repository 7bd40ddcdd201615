// Nearly all of its time is in the loop of lines 4 to 6.
function hot(x) {
  x += 1;
  for (let i = 0; i < 3e6; i++) {
    x = (Math.imul(x, 1103515245) + (x >> 7)) | 0;
  }
  return x;
}

let sink = 1;
while (process.cpuUsage().user < 400000) sink = hot(sink);
