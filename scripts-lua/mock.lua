-- The script for memory://, where ioredis-mock and its Lua 5.3 have to behave as Redis and Lua 5.1 do. It publishes a
-- function of the keys, the arguments and the time in microseconds, so that it is compiled only once.

local mockCall, mockFormat, mockNumber = redis.call, string.format, tonumber
local mockTime

-- Its integers have 32 bits, so every number becomes a float.
local function tonumber(text)
  local number = mockNumber(text)
  return number and number + 0.0
end

function string.format(pattern, ...)
  return mockFormat(string.gsub(pattern, "%%d", "%%.0f"), ...)
end

function redis.call(command, key, ...)
  if command == "TIME" then
    return { string.sub(mockTime, 1, -7), string.sub(mockTime, -6) }
  elseif command == "PUBSUB" then
    return { key, 1 }
  end
  local reply = mockCall(command, key, ...)
  if command == "TYPE" or (command == "SET" and reply) then
    return { ok = reply }
  elseif
    (command == "ZREM" and mockCall("ZCARD", key) == 0) or (command:find("POP") and mockCall("LLEN", key) == 0)
  then
    mockCall("DEL", key)
  elseif type(reply) == "userdata" then
    local list = {}
    for index = 1, #reply do
      list[index] = type(reply[index]) ~= "userdata" and reply[index]
    end
    return list
  end
  return reply
end

function redis.pcall(command, key, ...)
  if command:sub(1, 1) == "H" and mockCall("TYPE", key) == "string" then
    return { err = "WRONGTYPE" }
  end
  return redis.call(command, key, ...)
end

local function tableOf(array)
  local list = {}
  for index = 1, array.length do
    list[index] = array[index - 1]
  end
  return list
end

mockCall("PUBLISH", "compiled", function(_, keys, arguments, time)
  KEYS, ARGV, mockTime = tableOf(keys), tableOf(arguments), time
  --@include main
end)
-- The mock closes the Lua state of a script that ends well.
error("compiled")
