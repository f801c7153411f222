-- The ways in which a claim leaves a server.
--
-- Result  "yes" if it was held here, else "no"

local function removeHold(shelf, path, id)
  local held = shelf.find(path, id)
  if held then
    shelf.remove(path, id)
  end
  return held
end

-- Details  its ticket
function operations.release(shelf, path, id, ticket)
  local held = removeHold(shelf, path, id)
  local first, dropped = firstInLine(path)
  local wasFirst = first and first.id == id
  if first then
    leaveLine(path, id, ticket)
    if held or wasFirst or dropped then
      wakeFirst(path, 0)
    end
  end
  return held and "yes" or "no"
end

-- Gives back a vote that made no majority, and waits in line instead.
-- Details  "<ticket> <tasks>"
function operations.retreat(shelf, path, id, details)
  local held = removeHold(shelf, path, id)
  joinLine(path, id, match(details, "^(%d+) (%d+)$"))
  if held then
    wakeFirst(path, 0, id)
  end
  return held and "yes" or "no"
end

-- It names the claim, so a second copy cannot remove the next holder.
function operations.evict(shelf, path, id)
  if not removeHold(shelf, path, id) then
    return "no"
  end
  notify(id, "lost", 0)
  wakeFirst(path, 0)
  return "yes"
end
