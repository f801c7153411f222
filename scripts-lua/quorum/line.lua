-- Waiters: a sorted set of "<id> <tasks>", scored by a ticket that a claim shows to every server. Only the first may
-- take what is free, so all servers favour the same one: split votes resolve, and nobody starves.

-- Waiting processes check in once a second.
local CHECK_INTERVAL, WAITER_LIFE = 1000, 2500
local lifeLeft, notified = {}, {}

local function lineKey(path)
  return root .. "line:" .. path
end

local function lifeOf(entry)
  local owner = match(entry, "^[^:]*")
  lifeLeft[owner] = lifeLeft[owner] or call("PTTL", root .. "alive:" .. owner)
  return lifeLeft[owner]
end

-- Without the right to publish, waiters still find out when they check in.
local function notify(id, event, delay)
  local owner, serial = match(id, "^(.*):(%d+)$")
  local key = id .. event .. delay
  if owner and not notified[key] then
    notified[key] = true
    redis.pcall("PUBLISH", root .. "to:" .. owner, format("%s %s %d %s", event, serial, delay, counter))
  end
end

-- The first live waiter, and whether dead ones were dropped to reach it.
local function firstInLine(path)
  local key, dropped = lineKey(path), false
  while true do
    local first = call("ZRANGE", key, "0", "0", "WITHSCORES")
    local entry = first[1]
    if not entry then
      return nil
    elseif lifeOf(entry) >= 0 then
      return { id = match(entry, "^%S+"), ticket = tonumber(first[2]), life = lifeOf(entry) }, dropped
    end
    call("ZREM", key, entry)
    dropped = true
  end
end

local function wakeFirst(path, delay, except)
  local first = firstInLine(path)
  if first and first.id ~= except then
    notify(first.id, "wake", delay)
  end
end

-- A lease's end is not announced, so the first waiter is told of one that comes before its next check.
local function announceShortLease(path, lease)
  if tonumber(lease) < CHECK_INTERVAL then
    wakeFirst(path, lease + 1)
  end
end

local function leaveLine(path, id, ticket)
  for _, entry in ipairs(call("ZRANGEBYSCORE", lineKey(path), ticket, ticket)) do
    if match(entry, "^%S+") == id then
      return call("ZREM", lineKey(path), entry) == 1
    end
  end
  return false
end

-- Whether it is new to the line.
local function joinLine(path, id, ticket, tasks)
  local wasThere = leaveLine(path, id, ticket)
  call("ZADD", lineKey(path), ticket, id .. " " .. tasks)
  call("PEXPIRE", lineKey(path), WAITER_LIFE)
  if lifeLeft[ARGV[1]] ~= WAITER_LIFE then
    call("SET", root .. "alive:" .. ARGV[1], "", "PX", WAITER_LIFE)
    lifeLeft[ARGV[1]] = WAITER_LIFE
  end
  return not wasThere
end
