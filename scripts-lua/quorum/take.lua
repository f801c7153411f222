-- This server's vote on a claim.
--
-- Details  "<ticket> <wait|try> <permits> <limit> <first slot to try> <lease> <token> <ceiling> <tasks> <holder>"
-- Result   "yes <age> <slots> <fresh|stale>": fresh if the token is above all that this server has heard of
--          "no <age> <rival> <retry in> <joined|same>"
--          The age is that of the oldest holder that was in the way, or -1.

local TAKE = "^(%d+) (%a+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (.*)$"
-- The redlock package announces no release.
local FOREIGN_RETRY = 50

-- The slots, if enough are free; whether one more is; and the oldest holder and the soonest to expire of those passed.
local function chooseSlots(taken, id, wanted, limit, start)
  local chosen, oldest, soonest = {}, nil, nil
  for step = 0, limit - 1 do
    local slot = (start + step) % limit
    local record = taken[slot]
    if not record or record.id == id then
      if #chosen == wanted then
        return table.concat(chosen, ","), true, oldest
      end
      chosen[#chosen + 1] = slot == 0 and "0" or format("%d", slot)
    elseif #chosen < wanted then
      -- Times have the same number of digits, so they compare as text.
      oldest = oldest and oldest.since <= record.since and oldest or record
      soonest = soonest and soonest.expiresIn <= record.expiresIn and soonest or record
    end
  end
  return #chosen == wanted and table.concat(chosen, ","), false, oldest, soonest
end

function operations.take(shelf, path, id, details)
  local ticket, entry, wanted, limit, start, lease, token, ceiling, tasks, holder = match(details, TAKE)
  local slots, roomForMore, oldest, soonest =
    chooseSlots(shelf.slots(path, true), id, tonumber(wanted), tonumber(limit), tonumber(start))
  local age = oldest and format("%d", math.max(now - oldest.since, 0)) or "-1"
  local first, dropped = firstInLine(path)

  if slots and (not first or first.id == id or tonumber(ticket) < first.ticket) then
    shelf.put(path, id, writeRecord(id, slots, token, tasks, nowText, holder), lease)
    local freshness = isAboveCounter(token) and " fresh" or " stale"
    raiseCounter(ceiling)
    if first then
      leaveLine(path, id, ticket)
      if roomForMore then
        wakeFirst(path, 0)
      else
        announceShortLease(path, lease)
      end
    end
    return "yes " .. age .. " " .. slots .. freshness
  end

  -- The first may have missed its turn, and a process that checks in does so with only one of its claims.
  if first and first.id ~= id and (slots or dropped or match(first.id, "^[^:]*") == ARGV[1]) then
    notify(first.id, "wake", 0)
  end
  local joined = entry == "wait" and joinLine(path, id, ticket, tasks)
  local rival = slots and first or soonest
  local retryIn = rival.life or rival.foreign and math.min(rival.expiresIn, FOREIGN_RETRY) or rival.expiresIn
  return format("no %s %s %d %s", age, rival.id, retryIn + 1, joined and "joined" or "same")
end
