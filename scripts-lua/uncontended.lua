-- The common case in as few calls as possible: a resource with one holder and no queue is a single string,
-- "<record> <token> <since>", that expires with its lease. Whatever is not settled here takes the general path.

-- Grants of different names may share a token.
local stamp, granted

-- These go first and together. The operations of one batch are concurrent, so any order is a right one.
local function releaseUncontended()
  local keys, places, count = {}, {}, 0
  for at = FIRST, #ARGV, 4 do
    if ARGV[at] == "release" and ARGV[at + 3] == "" then
      count = count + 1
      keys[count], places[count] = ARGV[at + 1], at
    end
  end
  if count == 0 then
    return
  end
  local values, freed = call("MGET", unpack(keys)), 0
  for index = 1, count do
    local at = places[index]
    if values[index] and find(values[index], ARGV[at + 2], 1, true) == 1 then
      freed = freed + 1
      keys[freed] = keys[index]
      results[at / 4] = "removed"
    end
  end
  if freed > 0 then
    call("DEL", unpack(keys, 1, freed))
  end
end

local function withinLimit(key, record)
  local permits, limit = match(record, " (%d+) (%d+)")
  local stored = redis.pcall("GET", string.sub(KEYS[1], 1, -5) .. "value:" .. string.sub(key, #KEYS[1] - 3))
  if stored then
    limit = type(stored) == "string" and match(stored, "^%d+") or "0"
  end
  return tonumber(permits) <= tonumber(limit)
end

local function runUncontended(operation, key, record, lease)
  if operation == "lock" or (operation == "permit" and withinLimit(key, record)) then
    if not stamp then
      stamp, granted = " " .. nextToken() .. " " .. microsText, "granted " .. counterText
    end
    local reply = redis.pcall("SET", key, record .. stamp, "NX", "PX", lease)
    return reply and not reply.err and granted
  elseif operation == "renew" then
    local value = call("MGET", key)[1]
    return value and find(value, record, 1, true) == 1 and call("PEXPIRE", key, lease) and "renewed"
  end
end
