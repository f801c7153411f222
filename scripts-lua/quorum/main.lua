-- What one server of a quorum runs: a batch of operations, of which one's error fails only that one.
--
-- KEYS   1 the server's state   2 the caller's fence
-- ARGV   1 the caller's id   2 its connection's number
--        3 "" or, when locks have the redlock package's bare keys, "=" and the client's keyPrefix
--        then one for each operation: "<its name> <a claim's id> <details>", a line break and "<kind>:<name>"
-- Reply  one line for each operation, then "<server's microseconds> <highest token> <when its data began>"

local call, format, match, sub = redis.call, string.format, string.match, string.sub
local root = sub(KEYS[1], 1, -#"quorum" - 1)
local operations = {}

-- A batch that was held up on a connection that its sender gave up on must not undo what was sent since.
local fence = call("GET", KEYS[2])
if fence and tonumber(fence) > tonumber(ARGV[2]) then
  return redis.error_reply("a later connection has superseded this one")
end

--@include quorum/state
--@include quorum/layout

-- Redis makes every function anew on each call, so the rest is defined only when it is needed.
local function defineOperations()
  local now = tonumber(nowText)
  --@include quorum/greeting
  --@include quorum/lock
  --@include quorum/permits
  --@include quorum/line
  --@include quorum/take
  --@include quorum/keep
  --@include quorum/release
  --@include quorum/inspect
  return lock, permits
end

local results, lockShelf, permitShelf = {}, nil, nil
for at = 4, #ARGV do
  local request = ARGV[at]
  local lineEnd = string.find(request, "\n", 1, true)
  local path = sub(request, lineEnd + 1)
  local isSemaphore, result = sub(path, 1, 10) == "semaphore:", nil
  --@include quorum/uncontended
  if not result then
    if not lockShelf then
      lockShelf, permitShelf = defineOperations()
    end
    local name, id, details = match(request, "^(%a+) (%S*) ([^\n]*)")
    local ok
    ok, result = pcall(operations[name], isSemaphore and permitShelf or lockShelf, path, id, details)
    if not ok then
      result = "error " .. string.gsub(type(result) == "table" and result.err or result, "\n", " ")
    end
  end
  results[at - 3] = result
end

if counter ~= storedCounter then
  call("HSET", KEYS[1], "token", counter)
end
results[#results + 1] = micros .. " " .. counter .. " " .. born
return table.concat(results, "\n")
