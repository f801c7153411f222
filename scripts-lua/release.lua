-- Removes a claim, held or waiting, and hands the resource to whoever is next.
--
-- Subject   the claim's id
-- Argument  the last token used, if it was passed between tasks; then "free" to leave the resource unclaimed
-- Result    "removed", "removed <subscribers>" for Redisson's layout, or "absent"

function operations.release(line, id, argument)
  local lastToken = match(argument, "%d+")
  if lastToken and tonumber(lastToken) > counter then
    counter, counterText = tonumber(lastToken), lastToken
  end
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
  if not find(argument, "free") then
    advance(line)
  end
  return claim and "removed" or "absent"
end
