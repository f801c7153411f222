-- Keeping a claim that a majority has granted.
--
-- Details  "<ticket> <slots> <lease> <token> <ceiling> <tasks> <holder>"
-- Result   "yes" if this server has the claim, else "no"

local KEEP = "^(%d+) (%S+) (%d+) (%d+) (%d+) (%d+) (.*)$"

-- Permits are given back from the end of the list.
local function covers(record, slots)
  return record and sub(record.slots .. ",", 1, #slots + 1) == slots .. ","
end

-- Sets the lease and writes the token back. It never creates the claim.
function operations.renew(shelf, path, id, details)
  local _, slots, lease, token, ceiling, tasks, holder = match(details, KEEP)
  local record = shelf.find(path, id)
  if not covers(record, slots) then
    return "no"
  end
  -- A script that has begun with a removal may write even when memory is full.
  call("DEL", root .. "none")
  shelf.put(path, id, writeRecord(id, slots, token, tasks, record.since, holder), lease)
  raiseCounter(ceiling)
  if record.slots ~= slots then
    wakeFirst(path, 0)
  else
    announceShortLease(path, lease)
  end
  return "yes"
end

-- Adds this server to the majority, if the slots are free here, so that the claim outlives the loss of another.
function operations.spread(shelf, path, id, details)
  local ticket, slots, lease, token, ceiling, tasks, holder = match(details, KEEP)
  local record = shelf.find(path, id)
  if covers(record, slots) then
    return "yes"
  elseif record then
    shelf.remove(path, id)
  end
  local taken, free = shelf.slots(path, true), true
  for slot in string.gmatch(slots, "%d+") do
    free = free and not taken[tonumber(slot)]
  end
  if free then
    shelf.put(path, id, writeRecord(id, slots, token, tasks, nowText, holder), lease)
    raiseCounter(ceiling)
  end
  if (leaveLine(path, id, ticket) or record) and shelf == permits then
    wakeFirst(path, 0)
  end
  return free and "yes" or "no"
end
