-- The server's clock, the highest token that it has heard of, and since when its data can be trusted. They stay text
-- where they can, since reading and writing a number is slow.

local time = call("TIME")
local micros = time[1] .. sub("00000", #time[2]) .. time[2]
local nowText = sub(micros, 1, -4)

local state = call("HMGET", KEYS[1], "token", "born", "run")
local storedCounter = state[1] or "0"
local counter, born, run = storedCounter, state[2] or "0", state[3]

local function isAboveCounter(token)
  return #token > #counter or (#token == #counter and token > counter)
end

local function raiseCounter(ceiling)
  counter = isAboveCounter(ceiling) and ceiling or counter
end
