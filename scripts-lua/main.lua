-- The one script: it runs a batch of operations, and one operation's error fails only that one.
--
-- KEYS   1 the token counter   2 the caller's fence, which ends in its id
--        3 on Cluster, a key that never exists, so that the script is held back while its slot is being moved
-- ARGV   1 "<connection number> <listening|polling> <publish command>"
--        then runs of like operations: "<name> <argument> <count>", that many keys, and that many subjects.
--        The last run has no count.
-- Reply  one line for each operation, one with the server's time in microseconds, then the caller's notices
--
-- Redis makes every function anew on each call, which costs as much as twenty commands. So the common cases are plain
-- statements in shortcuts/, and the general form of every operation is defined only when it is needed.

local call, find, match, format = redis.call, string.find, string.match, string.format
local results, answered = {}, 0
local resent = string.byte(ARGV[1]) ~= 48 -- "0"

--@include shortcuts/sole-releases
--@include clock

-- A process with waiters checks in every second.
local CHECK_INTERVAL, ALIVE = 1000, 2500
local TOTALS = "%d %d %d %d %d %d %d %d %d"
-- A notice is "<event> <serial>" and its details. They are kept by process.
local notices, checkedIn
local base, caller, hearing, publish, run

local head = 2
while ARGV[head] do
  local operation, argument, count = match(ARGV[head], "(%S+) (.*) (%d*)$")
  local stamp, granted, values
  count = count == "" and (#ARGV - head) / 2 or tonumber(count)
  if argument ~= "" and (operation == "release" or operation == "offer") and isAbove(argument, counter) then
    counter, counterMoved = argument, true
  end

  for at = head + 1, head + count do
    answered = answered + 1
    local result, key, subject = results[answered], ARGV[at], ARGV[at + count]
    --@include shortcuts/sole
    --@include shortcuts/offers
    if not result then
      if not base then
        base = string.sub(KEYS[1], 1, -#"token" - 1)
        caller = string.sub(KEYS[2], #base + #"fence:" + 1)
        hearing, publish = match(ARGV[1], "(%a+) (%a+)")
      end
      --@include shortcuts/crowded
      -- What was drawn or read for the whole run may be out of date now.
      stamp, values = nil, nil
    end
    if not result then
      run = run or (function()
        --@include operations
      end)()
      result = run(operation, key, subject, argument)
    end
    results[answered] = result
  end
  head = head + 1 + 2 * count
end

if counterMoved then
  redis.pcall("SET", KEYS[1], counter)
end
results[answered + 1] = micros or ""
if notices then
  for process, lines in pairs(notices) do
    if process == caller then
      results[answered + 2] = table.concat(lines, "\n")
    else
      -- A lost notice only delays its waiter, so it must not fail the batch.
      redis.pcall(publish, base .. "to:" .. process, table.concat(lines, "\n"))
    end
  end
end
return table.concat(results, "\n")
