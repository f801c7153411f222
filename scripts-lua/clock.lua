-- The server's time, and the tokens that are drawn from it.

local stored = call("MGET", KEYS[1], KEYS[2])
local counter = stored[1] and tonumber(stored[1]) or 0
local counterText, micros, microsText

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

-- In milliseconds.
local function readClock()
  if not micros then
    local time = call("TIME")
    microsText = time[1] .. string.sub("00000", #time[2]) .. time[2]
    micros = tonumber(microsText)
  end
  return (micros - micros % 1000) / 1000
end

local function nextToken()
  readClock()
  if counter < micros then
    counter, counterText = micros, microsText
  else
    counter = counter + 1
    counterText = string.format("%d", counter)
  end
  return counterText
end
