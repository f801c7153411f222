-- The one script: it runs a batch of operations, and one operation's error fails only that one.
--
-- KEYS   1 the token counter   2 the caller's fence, which ends in its id
--        3 on Cluster, a key that never exists, so that the script is held back while its slot is being moved
-- ARGV   1 "<connection number> <listening|polling> <publish command>"
--        then runs of like operations: "<name> <argument> <count>", that many keys, and that many subjects
-- Reply  one line for each operation, one with the server's time in microseconds, then the caller's notices
--
-- Redis makes every function anew on each call, so the common cases are plain statements, and the rest is defined
-- only when it is needed.

local call, find, match = redis.call, string.find, string.match
local results, answered = {}, 0
local resent = string.byte(ARGV[1]) ~= 48 -- "0"

--@include release-uncontended
--@include clock

local run, sendNotices, checkedIn
local head = 2
while ARGV[head] do
  local operation, argument, count = match(ARGV[head], "(%S+) (.*) (%d+)$")
  local stamp, granted, values
  count = tonumber(count)
  for at = head + 1, head + count do
    answered = answered + 1
    local result, key, subject = results[answered], ARGV[at], ARGV[at + count]
    --@include shortcuts
    if not result then
      if not run then
        run, sendNotices = (function()
          --@include operations
        end)()
      end
      -- What the shortcuts had drawn or read may be out of date after it.
      result, stamp, values = run(operation, key, subject, argument), nil, nil
    end
    results[answered] = result
  end
  head = head + 1 + 2 * count
end

if counterText then
  redis.pcall("SET", KEYS[1], counterText)
end
results[#results + 1] = microsText or ""
results[#results + 1] = sendNotices and sendNotices()
return table.concat(results, "\n")
