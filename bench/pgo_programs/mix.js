// A mix of what scripts do. Usage: mujs mix.js SEED SCALE
var seed = Number(scriptArgs[0]), scale = Number(scriptArgs[1]), state = seed;

function random(limit) {
  state = (state * 16807) % 2147483647;
  return state % limit;
}

function randomWord() {
  var word = "";
  for (var left = 2 + random(4 + seed); left > 0; left--) word += String.fromCharCode(97 + random(9));
  return word;
}

function countWords() {
  var words = [], counts = {};
  for (var i = 0; i < 600; i++) words.push(randomWord());
  var text = words.join(" ");
  text.split(" ").forEach(function (word) { counts[word] = (counts[word] || 0) + 1; });
  var distinct = Object.keys(counts).sort(function (a, b) { return counts[b] - counts[a] || (a < b ? -1 : 1); });
  return distinct.length + text.slice(0, 500).replace(/a([a-e]+)/g, "$1").length;
}

function grow(depth) {
  if (depth === 0 || random(20) === 0) return { value: 1 + random(100) };
  return { left: grow(depth - 1), right: grow(depth - 1) };
}

function sumTree(tree) {
  return tree.value || sumTree(tree.left) + sumTree(tree.right);
}

function trees() {
  var total = 0;
  for (var i = 0; i < 4; i++) total += sumTree(grow(8 + seed % 2));
  return total + sumTree(JSON.parse(JSON.stringify(grow(8))));
}

function Particle() {
  this.x = random(1000) / 1000;
  this.y = random(1000) / 1000;
}

Particle.prototype.pull = function (other, step) {
  var dx = other.x - this.x, dy = other.y - this.y;
  var force = step / (Math.sqrt(dx * dx + dy * dy) + 0.1);
  this.x += dx * force;
  this.y += dy * force;
};

function particles() {
  var all = [];
  while (all.length < 20 + seed) all.push(new Particle());
  for (var step = 0; step < 15; step++)
    for (var i = 0; i < all.length; i++)
      for (var j = 0; j < all.length; j++) all[i].pull(all[j], 1e-5);
  return Math.floor(all[0].x * 1000);
}

function editDistance(a, b) {
  var row = [], i, j;
  for (j = 0; j <= b.length; j++) row[j] = j;
  for (i = 1; i <= a.length; i++) {
    var diagonal = row[0];
    row[0] = i;
    for (j = 1; j <= b.length; j++) {
      var best = Math.min(row[j] + 1, row[j - 1] + 1, diagonal + (a.charAt(i - 1) === b.charAt(j - 1) ? 0 : 1));
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row[b.length];
}

function editDistances() {
  var total = 0;
  for (var i = 0; i < 200; i++) total += editDistance(randomWord(), randomWord());
  return total;
}

function checksum() {
  var sum = seed;
  for (var i = 0; i < 20000; i++) sum = sum & 1 ? (sum >>> 1) ^ 0x6db88320 : (sum >>> 1) + i;
  return sum;
}

for (var round = 0; round < scale; round++)
  print(countWords(), trees(), particles(), editDistances(), checksum());
