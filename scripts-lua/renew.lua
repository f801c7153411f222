-- Sets a holder's lease and updates its record, which frees any permits that it has given back. Never re-creates it.
--
-- Subject   the claim's record
-- Argument  the lease
-- Result    "renewed" or "lost"

function operations.renew(line, record, lease)
  local claim = parseRecord(record)
  dropExpired(line)
  local held = findClaim(line, claim.id)
  if isHeld(held) then
    prolong(line, held, claim, lease)
  end
  advance(line)
  return isHeld(held) and "renewed" or "lost"
end
