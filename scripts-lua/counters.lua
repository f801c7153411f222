-- Operations that must count once, however often they are sent: each leaves a short-lived receipt with its result.
--
-- Subject   "<request id> <how long to keep the receipt>"
-- Result    "yes" or "no", unless stated

local function once(operation)
  return function(line, subject, argument)
    local request, keep = match(subject, "(%S+) (%d+)")
    local result = call("GET", base .. "done:" .. request)
    if not result then
      allowWrites()
      result = operation(line, argument, request)
      call("SET", base .. "done:" .. request, result, "PX", keep)
      advance(line)
    end
    return result
  end
end

local function setValue(line, value, generation)
  line.stored = value and format("%d %s", value, generation) or false
  if value then
    call("SET", line.setting, line.stored)
  else
    call("DEL", line.setting)
  end
  return "yes"
end

operations["force-unlock"] = once(forceUnlock)

-- Argument: the value, or "" for a latch that starts open.
operations["try-set"] = once(function(line, value, request)
  return settingOf(line) and "no" or setValue(line, value ~= "" and tonumber(value), request)
end)

operations.set = once(function(line, value, request)
  return setValue(line, tonumber(value), request)
end)

-- Argument: "<delta> <limit to start from, if none is stored>". Result: "yes", "unset" or "negative".
operations.add = once(function(line, argument, request)
  local delta, fallback = match(argument, "(%S+) (%d*)")
  local limit = settingOf(line) or (fallback ~= "" and tonumber(fallback))
  if not limit then
    return "unset"
  end
  return limit + tonumber(delta) < 0 and "negative" or setValue(line, limit + tonumber(delta), request)
end)

operations["count-down"] = once(function(line)
  local count, generation = settingOf(line)
  return count and setValue(line, count > 1 and count - 1, generation) or "no"
end)

operations.delete = once(function(line)
  return settingOf(line) and setValue(line, false) or "no"
end)

-- Result: "<count> <generation>", or "no".
function operations.read(line)
  return settingOf(line) and line.stored or "no"
end
