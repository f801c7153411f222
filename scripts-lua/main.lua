-- The one script: it runs a batch of operations, and one operation's error fails only that one.
--
-- KEYS   1 a key that never exists, so that Cluster holds the script back while its slot is being moved
--        2 the token counter   3 the caller's fence
-- ARGV   1 the caller's id     2 its connection's number     3 "<listening|polling> <publish command>"
--        then four for each operation: its name, a key, a subject and an argument
-- Reply  one line for each operation, one with the server's time in microseconds, then the caller's notices

local call, find, format, match = redis.call, string.find, string.format, string.match
local FIRST = 4
local results = {}

--@include clock
--@include uncontended

-- Defined only when needed, since Redis creates every function anew on each call.
local function loadOperations()
  local base = string.sub(KEYS[1], 1, -#"none" - 1)
  local operations = {}
  --@include claim
  --@include processes
  --@include line
  --@include sole
  --@include queue
  --@include acquire
  --@include renew
  --@include release
  --@include force-unlock
  --@include inspect
  --@include counters
  --@include dispatch
end

if ARGV[2] ~= "0" and not begin() then
  return "superseded"
end
releaseUncontended()

local run, sendNotices
local count = 0
for at = FIRST, #ARGV, 4 do
  count = count + 1
  if not results[count] then
    if not now and not begin() then
      return "superseded"
    end
    local result = runUncontended(ARGV[at], ARGV[at + 1], ARGV[at + 2], ARGV[at + 3])
    if not result then
      if not run then
        run, sendNotices = loadOperations()
      end
      result = run(ARGV[at], ARGV[at + 1], ARGV[at + 2], ARGV[at + 3])
      stamp = nil
    end
    results[count] = result
  end
end

if counterText then
  redis.pcall("SET", KEYS[2], counterText)
end
results[count + 1] = microsText
results[count + 2] = sendNotices and sendNotices()
return table.concat(results, "\n")
