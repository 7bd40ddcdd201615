-- A mix of what Lua programs do. Usage: lua mix.lua SEED SCALE
local seed, scale = tonumber(arg[1]), tonumber(arg[2])
math.randomseed(seed)
local random = math.random

local function random_word()
  local letters = {}
  for i = 1, random(2, 6 + seed) do letters[i] = string.char(random(97, 105)) end
  return table.concat(letters)
end

local function count_words()
  local words = {}
  for i = 1, 6000 * scale do words[i] = random_word() end
  local text, counts, distinct = table.concat(words, " "), {}, {}
  for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
  for word in pairs(counts) do distinct[#distinct + 1] = word end
  table.sort(distinct, function(a, b)
    if counts[a] ~= counts[b] then return counts[a] > counts[b] end
    return a < b
  end)
  return #distinct + select(2, text:gsub("a(%a)", "%1"))
end

local function grow(depth)
  if depth == 0 or random(20) == 1 then return { value = random(100) } end
  return { left = grow(depth - 1), right = grow(depth - 1) }
end

local function sum_tree(tree)
  return tree.value or sum_tree(tree.left) + sum_tree(tree.right)
end

local function trees()
  local total = 0
  for _ = 1, 12 * scale do total = total + sum_tree(grow(10 + seed % 2)) end
  return total
end

local Particle = {}
Particle.__index = Particle

function Particle:pull(other, step)
  local dx, dy = other.x - self.x, other.y - self.y
  local force = step / (math.sqrt(dx * dx + dy * dy) + 0.1)
  self.x, self.y = self.x + dx * force, self.y + dy * force
end

local function particles()
  local all = {}
  for i = 1, 20 + seed do all[i] = setmetatable({ x = random(), y = random() }, Particle) end
  for _ = 1, 150 * scale do
    for _, one in ipairs(all) do
      for j = 1, #all do one:pull(all[j], 1e-5) end
    end
  end
  return math.floor(all[1].x * 1000)
end

local function edit_distances()
  local total = 0
  for _ = 1, 2500 * scale do
    local a, b, row = random_word(), random_word(), {}
    for j = 0, #b do row[j] = j end
    for i = 1, #a do
      local diagonal = row[0]
      row[0] = i
      for j = 1, #b do
        local cost = a:byte(i) == b:byte(j) and 0 or 1
        diagonal, row[j] = row[j], math.min(row[j] + 1, row[j - 1] + 1, diagonal + cost)
      end
    end
    total = total + row[#b]
  end
  return total
end

local function serialize(value)
  if type(value) ~= "table" then return string.format("%q", value) end
  local parts = {}
  for key, item in pairs(value) do parts[#parts + 1] = key .. "=" .. serialize(item) end
  return "{" .. table.concat(parts, ",") .. "}"
end

local function round_trips()
  local total = 0
  for _ = 1, 30 * scale do total = total + sum_tree(load("return " .. serialize(grow(7)))()) end
  return total
end

local function primes()
  local limit, is_composite, found = 90000 * scale, {}, 0
  for n = 1, limit do is_composite[n] = false end
  local next_prime = coroutine.wrap(function()
    for n = 2, limit do
      if not is_composite[n] then
        coroutine.yield(n)
        for multiple = n * n, limit, n do is_composite[multiple] = true end
      end
    end
  end)
  while next_prime() do found = found + 1 end
  return found
end

for _ = 1, 3 do
  print(count_words(), trees(), particles(), edit_distances(), round_trips(), primes())
end
