-- The common cases on a line that is a hash (see line.lua), while no lease on it has ended. Each does just what the
-- general form would, or sets no `result` and changes nothing.

local isCheck = operation == "check" and checkedIn
local isCommon = isNew or isCheck or operation == "release" or (operation == "renew" and not seen)
local mayBeString = isNew or (operation == "release" and argument ~= "")

if isCommon and (not mayBeString or call("TYPE", key).ok == "hash") then
  local id = match(subject, "%S+")
  local fields = redis.pcall("HMGET", key, "#", id, "offered")
  local own = fields[2]
  local holders, used, exclusive, waiting, tasks, gaps, soonest, told, keep =
    match(not fields[3] and fields[1] or "", "^([1-9]%d*) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+)")
  milliseconds = milliseconds or tonumber(string.sub(readMicros(), 1, -4))
  local now, waits = milliseconds, own and string.sub(own, -4) == " 0 0"
  soonest, keep = tonumber(soonest or "0"), tonumber(keep or "0")

  if now < soonest then
    local name = string.sub(key, #base + 1)
    if isNew then
      --@include shortcuts/join
    elseif operation == "release" then
      --@include shortcuts/hand-off
    elseif own and find(own, subject, 1, true) == 1 then
      local ends = now + tonumber(argument)
      if isCheck then
        -- A batch's first check takes the general form, which marks the process as alive.
        result = waits and exclusive == "1" and math.min(soonest, keep) > now + 3000 and "queued 1000"
      elseif not waits and soonest <= ends and ends <= keep then
        result = redis.pcall("ZADD", base .. "leases:" .. name, "XX", "CH", format("%d", ends), id) == 1 and "renewed"
      end
    end
  end
end
