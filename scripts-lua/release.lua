-- Removes a claim, held or waiting, and hands the resource to whoever is next.
--
-- Subject   the claim's id
-- Argument  the last token used, if it was passed between tasks. main.lua raises the counter to it
-- Result    "removed", "removed <subscribers>" for Redisson's layout, or "absent"

function operations.release(line, id)
  dropExpired(line)
  local claim = findClaim(line, id)
  if claim and line.sole then
    local heard = removeSole(line)
    return line.channel and format("removed %d", heard) or "removed"
  elseif isHeld(claim) then
    remove(line, claim)
  elseif claim then
    leaveQueue(line, claim)
  end
  advance(line)
  return claim and "removed" or "absent"
end

-- With no queue to go ahead of, an offer is a release.
operations.offer = operations.release

-- The offer is gone: someone took the lock, or an earlier copy of this request took it back.
function operations.retake(line, id)
  advance(line)
  return isHeld(findClaim(line, id)) and "retaken" or "lost"
end
