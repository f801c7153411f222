-- Grants a claim, queues it or refuses it. Repeating it keeps a waiter's place, and confirms a holder.
--
-- Subject   the claim's record. Its entry is "try", "wait", "under:<id>" (a downgrade of that holder) or
--           "after:<generation>" (a latch's waiter)
-- Argument  the lease
-- Result    "granted <token>", "joined <retry in>", "queued <retry in>", "busy", "lost" or "limit <limit>"

local function prolong(line, held, claim, lease)
  allowWrites()
  claim.token, claim.since = held.token, held.since
  if line.sole then
    return storeSole(line, claim, lease)
  elseif claim.record ~= held.record then
    tally(line, held, -1)
    store(line, claim)
  end
  setLease(line, claim, tonumber(lease))
end

local function wait(line, claim, queued)
  if queued then
    allowWrites()
    tally(line, queued, -1)
  else
    line.newQueue = call("RPUSH", line.queue, claim.id) == 1
  end
  store(line, claim)
  checkIn()
  line.needed = math.max(line.needed, now + ALIVE)
  local retryIn = line.holders > 0 and math.min(line.soonest - now, CHECK_INTERVAL) or CHECK_INTERVAL
  line.told = math.max(line.told, now + retryIn)
  return format("%s %d", queued and "queued" or "joined", line.unfinished and 0 or retryIn + 1)
end

local function acquireFromRedisson(line, claim, lease)
  if not line.sole then
    claim.token, claim.since, counterMoved = nextToken(), micros, true
    storeSole(line, claim, lease)
    return "granted " .. claim.token
  end
  local left = call("PTTL", line.key)
  return claim.entry == "try" and "busy" or format("queued %d", left < 0 and CHECK_INTERVAL or left + 1)
end

function operations.acquire(line, record, lease)
  local claim = parseRecord(record)
  dropExpired(line)
  local known = findClaim(line, claim.id)
  if not isHeld(known) then
    local under = match(claim.entry, "^under:(.*)")
    local stored = claim.mode == "permits" and settingOf(line)
    if line.channel then
      return acquireFromRedisson(line, claim, lease)
    elseif under and not isHeld(findClaim(line, under)) then
      return "lost"
    elseif claim.mode == "permits" and stored ~= 0 and claim.permits > (stored or claim.limit) then
      return format("limit %d", stored or claim.limit)
    elseif line.sole and claim.entry == "try" and (claim.mode == "exclusive" or line.sole.mode == "exclusive") then
      return "busy"
    end

    crowd(line)
    local first = not known and (under or (find(claim.entry, "^after:") and fits(line, claim)))
    if not first then
      advance(line)
      known = findClaim(line, claim.id)
    end
    if first or (not known and line.waiting == 0 and fits(line, claim)) then
      admit(line, claim, tonumber(lease))
      return "granted " .. claim.token
    elseif not isHeld(known) then
      return claim.entry == "try" and "busy" or wait(line, claim, known)
    end
  end
  prolong(line, known, claim, lease)
  return "granted " .. claim.token
end
operations.lock, operations.permit, operations.check = operations.acquire, operations.acquire, operations.acquire
