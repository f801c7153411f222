-- A claim travels as a record, and is stored with its token and the time of its grant, both 0 while it waits:
--   <process>:<serial>; <mode> <permits> <limit> <lease> <tasks> <passes> <entry> <[host, pid, label]> <token> <since>

local function wrongType(key)
  error("WRONGTYPE " .. key, 0)
end

local function parseRecord(record)
  local id, mode, permits, limit, lease, tasks, passes, entry, holder =
    match(record, "^(%S+;) (%a+) (%d+) (%d+) (%d+) (%d+) (%d+) (%S+) (.*)")
  return id
    and {
      record = record,
      id = id,
      mode = mode,
      permits = tonumber(permits),
      limit = tonumber(limit),
      lease = tonumber(lease),
      tasks = tonumber(tasks),
      passes = passes,
      entry = entry,
      holder = holder,
      token = "0",
      since = "0",
    }
end

local function decode(key, value)
  local record, token, since = match(value, "^(.*) (%d+) (%d+)$")
  local claim = record and parseRecord(record) or wrongType(key)
  claim.token, claim.since = token, since
  return claim
end

local function encode(claim)
  return claim.record .. " " .. claim.token .. " " .. claim.since
end

local function isHeld(claim)
  return claim and claim.token ~= "0"
end

local function currentToken(claim)
  return format("%d", tonumber(claim.token) + tonumber(claim.passes))
end
