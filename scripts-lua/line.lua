-- A line is one resource's holders and waiters. With a single holder and no queue it is a string (`line.sole`).
-- Otherwise it is a hash of claims by id with its totals in the field "#", a sorted set of the holders by the end
-- of their leases, and a list of the waiters in order of arrival.
--
-- The totals: holders, permits `used`, `exclusive` holders, `waiting` claims, `tasks` on all claims, `gaps` that
-- leavers left in the list, a time before which no lease ends (`soonest`), the latest time for which a waiter has set
-- its timer (`told`), and the time at which the keys expire (`keep`). The field "offered" names a holder that has let go.

local function newLine(key)
  local name = string.sub(key, #base + 1)
  return {
    key = key,
    queue = base .. "queue:" .. name,
    leases = base .. "leases:" .. name,
    setting = base .. "value:" .. name,
    claims = {},
    holders = 0,
    used = 0,
    exclusive = 0,
    waiting = 0,
    tasks = 0,
    gaps = 0,
    soonest = 0,
    told = 0,
    keep = 0,
    needed = 0,
  }
end

local function openLine(key)
  local line = newLine(key)
  local stored = call("TYPE", key).ok
  if stored == "string" then
    line.sole = decode(key, call("GET", key))
  elseif stored ~= "none" then
    local fields = call("HMGET", key, "#", "offered")
    line.totals, line.offered = fields[1] or wrongType(key), fields[2]
    local a, b, c, d, e, f, g, h, i = match(line.totals, "(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+)")
    line.holders, line.used, line.exclusive = tonumber(a), tonumber(b), tonumber(c)
    line.waiting, line.tasks, line.gaps = tonumber(d), tonumber(e), tonumber(f)
    line.soonest, line.told, line.keep = tonumber(g), tonumber(h), tonumber(i)
    line.crowded = true
  end
  return line
end

-- A semaphore's stored limit or a latch's count, and the id of the request that first set it.
local function settingOf(line)
  if line.stored == nil then
    line.stored = call("GET", line.setting)
  end
  if line.stored then
    local value, generation = match(line.stored, "^(%d+) (%S+)$")
    return tonumber(value or wrongType(line.setting)), generation
  end
end

local function findClaim(line, id)
  if line.sole then
    return line.sole.id == id and line.sole
  elseif line.claims[id] == nil and line.crowded then
    local value = call("HGET", line.key, id)
    line.claims[id] = value and decode(line.key, value)
  end
  return line.claims[id]
end

local function tally(line, claim, sign)
  line.tasks = line.tasks + sign * claim.tasks
  if isHeld(claim) then
    line.holders, line.used = line.holders + sign, line.used + sign * claim.permits
    line.exclusive = line.exclusive + (claim.mode == "exclusive" and sign or 0)
  else
    line.waiting = line.waiting + sign
  end
end

local function store(line, claim)
  call("HSET", line.key, claim.id, encode(claim))
  line.claims[claim.id] = claim
  tally(line, claim, 1)
end

local function remove(line, claim)
  call("HDEL", line.key, claim.id)
  if isHeld(claim) then
    call("ZREM", line.leases, claim.id)
  end
  line.claims[claim.id] = false
  tally(line, claim, -1)
end

-- `earliest` is for a lease that its holder is about to shorten.
local function setLease(line, claim, lease, earliest)
  local added = call("ZADD", line.leases, format("%d", now + lease), claim.id) == 1
  local ends = now + (earliest or lease)
  line.newLeases = line.newLeases or (added and line.holders == 1)
  line.soonest = line.holders == 1 and ends or math.min(line.soonest, ends)
  line.needed = math.max(line.needed, now + lease)
end

-- Turns a string, or nothing, into the hash.
local function crowd(line)
  if line.crowded then
    return
  end
  local sole, lease = line.sole, call("PTTL", line.key)
  line.sole, line.crowded = nil, true
  line.restore = sole and { "SET", line.key, encode(sole), "PX", math.max(lease, 1) }
  call("DEL", line.key, line.queue, line.leases)
  if sole then
    store(line, sole)
    setLease(line, sole, math.max(lease, 1))
  end
end

local function saveLine(line)
  if not line.crowded then
    return
  elseif line.holders + line.waiting == 0 then
    return call("DEL", line.key, line.queue, line.leases)
  elseif line.waiting == 0 and line.gaps > 0 then
    call("DEL", line.queue)
    line.gaps = 0
  end
  local longer = line.needed > line.keep
  if longer then
    -- With a second to spare, so that most operations leave the expiries alone.
    line.keep = line.needed + 1000
  end
  local totals = format(
    TOTALS,
    line.holders,
    line.used,
    line.exclusive,
    line.waiting,
    line.tasks,
    line.gaps,
    line.soonest,
    line.told,
    line.keep
  )
  if totals ~= line.totals then
    call("HSET", line.key, "#", totals)
  end
  local life = format("%d", math.max(line.keep - now, 1))
  if longer then
    call("PEXPIRE", line.key, life)
  end
  if longer or line.newLeases then
    call("PEXPIRE", line.leases, life)
  end
  if longer or line.newQueue then
    call("PEXPIRE", line.queue, life)
  end
end

-- Redis refuses a script's writes when memory is full, unless it has already made one that needs none.
local function allowWrites()
  call("DEL", base .. "none")
end
