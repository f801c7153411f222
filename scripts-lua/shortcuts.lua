-- The common cases, in as few calls as possible. One that sets no `result` leaves the operation to its general form.

local uncontended = operation == "lock"
if operation == "permit" then
  local permits, limit = match(subject, " (%d+) (%d+)")
  local base = #KEYS[1] - #"token"
  local setting = redis.pcall("GET", string.sub(key, 1, base) .. "value:" .. string.sub(key, base + 1))
  if setting then
    limit = type(setting) == "string" and match(setting, "^%d+") or "0"
  end
  uncontended = tonumber(permits) <= tonumber(limit)
end

if uncontended then
  -- Grants of different names may share a token.
  if not stamp then
    stamp = " " .. nextToken() .. " " .. microsText
    granted = "granted " .. counterText
  end
  local reply = redis.pcall("SET", key, subject .. stamp, "NX", "PX", argument)
  result = reply and not reply.err and granted
elseif operation == "renew" then
  -- A few at a time, since they are read again after each that takes the general form.
  if not values or at == values.stop then
    local stop = math.min(at + 32, head + count + 1)
    values = call("MGET", unpack(ARGV, at, stop - 1))
    values.start, values.stop = at, stop
  end
  local value = values[at - values.start + 1]
  result = value and find(value, subject, 1, true) == 1 and call("PEXPIRE", key, argument) and "renewed"
elseif operation == "offer" then
  -- Any other operation now removes the claim, as if it had been released.
  result = redis.pcall("HEXISTS", key, subject) == 1 and redis.pcall("HSET", key, "offered", subject) == 1 and "offered"
elseif operation == "retake" then
  result = redis.pcall("HGET", key, "offered") == subject and call("HDEL", key, "offered") and "retaken"
end

-- In a queue, where nothing is due yet and the claim's record has not changed. A batch's first check takes the general
-- form, which marks the process as alive.
if not result and (operation == "renew" or (operation == "check" and checkedIn)) then
  local id = match(subject, "%S+")
  local fields = redis.pcall("HMGET", key, "#", id, "offered")
  if fields[1] and fields[2] and not fields[3] and find(fields[2], subject, 1, true) == 1 then
    local exclusive, soonest, keep = match(fields[1], "^%d+ %d+ (%d+) %d+ %d+ %d+ (%d+) %d+ (%d+)")
    local now, waits = readClock(), string.sub(fields[2], -4) == " 0 0"
    local ends = now + tonumber(argument)
    soonest, keep = tonumber(soonest), tonumber(keep)
    if operation == "check" then
      result = waits and exclusive == "1" and math.min(soonest, keep) > now + 3000 and "queued 1000"
    elseif not waits and now < soonest and soonest <= ends and ends <= keep then
      local base = #KEYS[1] - #"token"
      local leases = string.sub(key, 1, base) .. "leases:" .. string.sub(key, base + 1)
      result = redis.pcall("ZADD", leases, "XX", "CH", string.format("%d", ends), id) == 1 and "renewed"
    end
  end
end
