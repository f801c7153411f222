-- The server's time, and the tokens that are drawn from it. Both stay text, since reading a number is slow.

local stored = call("MGET", KEYS[1], KEYS[2])
local counter, counterMoved = stored[1] or "0", false
local micros, milliseconds

-- A batch may have been held up on a connection that its caller has given up on, and arrive after later ones.
if resent or stored[2] then
  local number = match(ARGV[1], "%d+")
  local ahead = tonumber(number) - tonumber(stored[2] or "0")
  if ahead < 0 then
    return "superseded"
  elseif ahead > 0 then
    -- For longer than TCP goes on resending. The DEL lets the script write even when memory is full.
    call("DEL", KEYS[2])
    call("SET", KEYS[2], number, "PX", "1200000")
  end
end

local function isAbove(a, b)
  return #a > #b or (#a == #b and a > b)
end

local function readMicros()
  if not micros then
    local time = call("TIME")
    micros = time[1] .. string.sub("00000", #time[2]) .. time[2]
  end
  return micros
end

-- The token counts as drawn once `counterMoved` is set.
local function nextToken()
  if isAbove(readMicros(), counter) or not tonumber(counter) then
    counter = micros
  else
    counter = format("%d", tonumber(counter) + 1)
  end
  return counter
end
