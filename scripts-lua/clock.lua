-- The server's time, and the tokens that are drawn from it.

local now, micros, counter, counterText
local microsText = ""

-- False when a later connection of this caller has been heard: the batch was held up on a link that it gave up on.
local function begin()
  local stored = call("MGET", KEYS[2], KEYS[3])
  if stored[2] or ARGV[2] ~= "0" then
    local fence, connection = tonumber(stored[2] or "0"), tonumber(ARGV[2])
    if connection < fence then
      return false
    elseif connection > fence then
      -- Longer than TCP goes on resending. The DEL lets the script write even when memory is full.
      call("DEL", KEYS[1])
      call("SET", KEYS[3], ARGV[2], "PX", "1200000")
    end
  end
  local time = call("TIME")
  micros = tonumber(time[1]) * 1000000 + tonumber(time[2])
  now = (micros - micros % 1000) / 1000
  microsText = format("%d", micros)
  counter = stored[1] and tonumber(stored[1]) or 0
  return true
end

local function nextToken()
  if counter < micros then
    counter, counterText = micros, microsText
  else
    counter = counter + 1
    counterText = format("%d", counter)
  end
  return counterText
end
