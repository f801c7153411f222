-- Whose turn it is, and handing the resource to them.

-- The most waiters that one operation grants or drops, so that no script runs long. The next operation goes on.
local STEPS = 256

local function fits(line, claim)
  local generation = match(claim.entry, "^after:(.*)")
  if generation then
    return select(2, settingOf(line)) ~= generation
  elseif claim.mode == "permits" then
    return line.used + claim.permits <= (settingOf(line) or claim.limit)
  end
  return (claim.mode == "shared" and line.exclusive or line.holders) == 0
end

local function admit(line, claim, lease, earliest)
  claim.token, claim.since, counterMoved = nextToken(), micros, true
  store(line, claim)
  setLease(line, claim, lease, earliest)
end

-- The first claim of each process near the head of the queue.
local function leadersOf(line)
  local leaders = {}
  for _, id in ipairs(call("LRANGE", line.queue, 0, 99)) do
    if not leaders[processOf(id)] and findClaim(line, id) then
      leaders[processOf(id)] = id
    end
  end
  return leaders
end

local function handOff(line, claim)
  local process = processOf(claim.id)
  if cutLifeIfUnheard(process) then
    -- All at once, so that the dead cost one short wait between them.
    for other in pairs(leadersOf(line)) do
      cutLifeIfUnheard(other)
    end
  end
  -- Another process may be frozen, so it gets only as long as it counts as alive, and extends that itself.
  local lease = process == caller and claim.lease or lifeOf(process)
  tally(line, claim, -1)
  admit(line, claim, lease, math.min(lease, claim.lease))
  line.needed = math.max(line.needed, now + claim.lease)
  notify(claim.id, "granted", format(" %s %d %s", claim.token, lease, micros))
end

-- After the set or the list was evicted or deleted. Holders stay for as long as any lease could last, and waiters
-- join again when they next check.
local function repair(line)
  call("DEL", line.queue)
  line.gaps, line.newLeases = 0, true
  for _, id in ipairs(call("HKEYS", line.key)) do
    local claim = find(id, ";") and findClaim(line, id)
    if isHeld(claim) then
      call("ZADD", line.leases, "NX", format("%d", math.max(line.keep, now + 1)), id)
    elseif claim then
      remove(line, claim)
    end
  end
end

local function dropExpired(line)
  if line.offered then
    call("HDEL", line.key, "offered")
    remove(line, findClaim(line, line.offered))
    line.offered = nil
  end
  while line.holders > 0 and line.soonest <= now do
    local first = call("ZRANGE", line.leases, 0, 0, "WITHSCORES")
    if not first[1] then
      line.soonest = line.keep
      return repair(line)
    end
    line.soonest = tonumber(first[2])
    if line.soonest <= now then
      local claim = findClaim(line, first[1])
      if claim then
        remove(line, claim)
      else
        call("ZREM", line.leases, first[1])
      end
    end
  end
end

-- Lets in whoever is next, for as long as they fit.
local function advance(line)
  dropExpired(line)
  for _ = 1, STEPS do
    if line.waiting == 0 or line.exclusive > 0 then
      return
    end
    local id = call("LINDEX", line.queue, 0)
    if not id then
      return repair(line)
    end
    local claim = findClaim(line, id)
    local alive = claim and lifeOf(processOf(id)) > 0
    if alive and not fits(line, claim) then
      return
    end
    call("LPOP", line.queue)
    if alive then
      handOff(line, claim)
    elseif claim then
      remove(line, claim)
    else
      line.gaps = line.gaps - 1
    end
  end
  line.unfinished = true
end

-- Rewrites the list without its gaps and its dead.
local function compact(line)
  local ids = call("LRANGE", line.queue, 0, -1)
  call("DEL", line.queue)
  line.gaps, line.newQueue = 0, true
  for _, id in ipairs(ids) do
    local claim = findClaim(line, id)
    if claim and lifeOf(processOf(id)) > 0 then
      call("RPUSH", line.queue, id)
    elseif claim then
      remove(line, claim)
    end
  end
end

-- Searching a list takes linear time, so a waiter that leaves from the middle leaves a gap.
local function leaveQueue(line, claim)
  remove(line, claim)
  if call("LINDEX", line.queue, 0) == claim.id then
    call("LPOP", line.queue)
  elseif call("LINDEX", line.queue, -1) == claim.id then
    call("RPOP", line.queue)
  else
    line.gaps = line.gaps + 1
    if line.gaps > 2 * line.waiting + 64 then
      compact(line)
    end
  end
end

-- Waiters sleep until the lease that they know of ends. One that ends sooner has to be announced.
local function announceEarlierEnd(line)
  local told = line.told > now and line.told or now + CHECK_INTERVAL
  if line.waiting > 0 and line.holders > 0 and line.soonest < told then
    line.told = line.soonest
    for _, id in pairs(leadersOf(line)) do
      notify(id, "wake", format(" %d", math.max(line.soonest - now, 0) + 1))
    end
  end
end
