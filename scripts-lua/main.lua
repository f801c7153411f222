-- The one script: it runs a batch of operations, and one operation's error fails only that one.
--
-- KEYS   1 the token counter   2 the caller's fence, which ends in its id
--        3 on Cluster, a key that never exists, so that the script is held back while its slot is being moved
-- ARGV   1 "<connection number> <listening|polling> <publish command>"
--        2 the number of plain releases, then their keys, then their claims' ids
--        then three for each other operation: "<name> <argument>", a key and a subject
-- Reply  one line for each operation, one with the server's time in microseconds, then the caller's notices
--
-- Redis makes every function anew on each call, so the common cases are plain statements, and the rest is defined
-- only when it is needed.

local call, find, match = redis.call, string.find, string.match
local releases = tonumber(ARGV[2])
local results = {}
local resent = string.byte(ARGV[1]) ~= 48 -- "0"

--@include release-uncontended
--@include clock

local run, sendNotices, checkedIn
local verb, operation, argument, stamp, granted
for index = 1, releases + (#ARGV - 2 - 2 * releases) / 3 do
  local result, key, subject = results[index], nil, nil
  if index <= releases then
    operation, argument, key, subject = "release", "", ARGV[2 + index], ARGV[2 + releases + index]
  else
    local at = 3 * index - releases
    if ARGV[at] ~= verb then
      verb = ARGV[at]
      operation, argument = match(verb, "(%S+) (.*)")
    end
    key, subject = ARGV[at + 1], ARGV[at + 2]
    --@include shortcuts
  end
  if not result then
    if not run then
      run, sendNotices = (function()
        --@include operations
      end)()
    end
    result, stamp = run(operation, key, subject, argument), nil
  end
  results[index] = result
end

if counterText then
  redis.pcall("SET", KEYS[1], counterText)
end
results[#results + 1] = microsText or ""
results[#results + 1] = sendNotices and sendNotices()
return table.concat(results, "\n")
