-- Taking a free resource, and renewing the only hold on one.

-- A first attempt, which the limit allows.
local isNew = operation == "lock"
local limit, seen
if operation == "permit" then
  local permits
  permits, limit = match(subject, " (%d+) (%d+)")
  local baseLength = #KEYS[1] - #"token"
  local setting = redis.pcall("GET", string.sub(key, 1, baseLength) .. "value:" .. string.sub(key, baseLength + 1))
  if setting then
    limit = type(setting) == "string" and match(setting, "^%d+") or "0"
  end
  isNew = not isAbove(permits, limit)
end

if isNew then
  -- Grants of different names may share a token.
  if not stamp then
    stamp = " " .. nextToken() .. " " .. micros
    granted = "granted " .. counter
  end
  local reply = redis.pcall("SET", key, subject .. stamp, "NX", "PX", argument)
  if reply and not reply.err then
    result, counterMoved = granted, true
  end
elseif operation == "renew" then
  -- A few at a time, since they are read again after each that takes another way.
  if not values or at == values.stop then
    local stop = math.min(at + 16, head + count + 1)
    values = call("MGET", unpack(ARGV, at, stop - 1))
    values.start, values.stop = at, stop
  end
  seen = values[at - values.start + 1]
  result = seen and find(seen, subject, 1, true) == 1 and call("PEXPIRE", key, argument) and "renewed"
end
