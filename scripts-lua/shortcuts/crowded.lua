-- The common cases on a line that is a hash (see line.lua), while no lease on it has ended. One that sets no
-- `result` changes nothing, and leaves the operation to its general form. `changes` are fields to store with the totals.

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
    local name, changes = string.sub(key, #base + 1), nil
    told = tonumber(told)
    -- A waiter has checked lately and soon will again, which is what clears the dead from the queue's head.
    local isQueueTended = waiting ~= "0" and told > now
    if isNew then
      --@include shortcuts/join
    elseif operation == "release" and exclusive == "0" and own and find(own, "^%S+ shared") then
      --@include shortcuts/step-out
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
    if changes then
      local totals = format(TOTALS, holders, used, exclusive, waiting, tasks, gaps, soonest, told, keep)
      call("HSET", key, "#", totals, unpack(changes))
    end
  end
end
