-- Result  JSON: [tasks waiting, stored value or null, [[mode, permits, token, since, expires in, holder], …]]

function operations.inspect(line)
  -- So that the dead are not counted, where that is cheap.
  if line.waiting > 0 and line.waiting + line.gaps <= STEPS then
    compact(line)
  end
  advance(line)
  local holders = {}
  for index, claim in ipairs(holdersOf(line)) do
    local token = currentToken(claim)
    holders[index] = format('["%s",%d,%s,%s,%d,', claim.mode, claim.permits, token, claim.since, claim.expiresIn)
      .. claim.holder
      .. "]"
  end
  local waiting = line.sole and line.sole.tasks - 1 or line.tasks - line.holders
  local value = not line.channel and settingOf(line)
  return format("[%d,%s,[", waiting, value and format("%d", value) or "null") .. table.concat(holders, ",") .. "]]"
end

function operations.ping()
  return "pong"
end
