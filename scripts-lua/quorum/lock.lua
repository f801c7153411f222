-- Where a lock's holder is kept: one string with a lease, as the redlock package keeps it.
--
-- This and `permits` are shelves with the same four functions. A record has an `id`, its `slots` (always "0" here),
-- `token`, `tasks`, `since` and `holder`.

local RECORD = "^(%S+) (%S+) (%d+) (%d+) (%d+) (%[.*%])$"

local function readRecord(text)
  local id, slots, token, tasks, since, holder = match(text, RECORD)
  return id and { id = id, slots = slots, token = token, tasks = tasks, since = since, holder = holder }
end

local lock = {}

-- The second result is true if the key holds something that is no lock.
local function readLock(key)
  local value = redis.pcall("GET", key)
  if not value then
    return nil
  elseif type(value) == "table" then
    return nil, string.find(value.err, "WRONGTYPE") or error(value)
  elseif #value == 32 and match(value, "^%x+$") and call("PTTL", key) >= 0 then
    return { id = value, slots = "0", token = "0", tasks = "1", since = nowText, holder = '["",0]', foreign = true }
  end
  local record = readRecord(value)
  return record, not record
end

function lock.find(path, id)
  local record = readLock(lockKey(path))
  return record and record.id == id and record or nil
end

-- Slot → record, with `expiresIn`. With `toWrite`, other data in the lock's place is an error.
function lock.slots(path, toWrite)
  local key = lockKey(path)
  local record, isData = readLock(key)
  if isData and toWrite then
    error("WRONGTYPE", 0)
  elseif record then
    record.expiresIn = call("PTTL", key)
  end
  return { [0] = record }
end

function lock.put(path, _, text, lease)
  call("SET", lockKey(path), text, "PX", lease)
end

function lock.remove(path)
  call("DEL", lockKey(path))
end
