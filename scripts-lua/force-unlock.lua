-- Removes holders, tells them, and hands the resource on.
--
-- Argument  the token of the one hold to remove, or "" for all
-- Result    "yes" if any was removed, else "no"

local function holdersOf(line)
  dropExpired(line)
  local holders = { line.sole }
  if line.sole then
    line.sole.expiresIn = call("PTTL", line.key)
  elseif line.holders > 0 then
    local leases = call("ZRANGE", line.leases, 0, -1, "WITHSCORES")
    for index = 1, #leases, 2 do
      local claim = findClaim(line, leases[index])
      if claim then
        claim.expiresIn = tonumber(leases[index + 1]) - now
        table.insert(holders, claim)
      end
    end
  end
  return holders
end

local function forceUnlock(line, token)
  local result = "no"
  for _, claim in ipairs(holdersOf(line)) do
    if token == "" or token == currentToken(claim) then
      if line.sole then
        removeSole(line)
      else
        remove(line, claim)
      end
      notify(claim.id, "lost", "")
      result = "yes"
    end
  end
  return result
end
