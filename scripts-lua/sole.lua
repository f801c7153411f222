-- A line with one holder, in either of its layouts. Redisson's is a hash of owner → count under the bare name. It has
-- no queue: a release publishes 0, and the waiters of both libraries race for the lock.

local function openRedissonLine(key)
  local line = newLine(key)
  line.channel = "redisson_lock__channel:" .. (find(key, "{", 1, true) and key or "{" .. key .. "}")
  if call("EXISTS", key) == 1 then
    -- Redisson ignores fields other than its owner's. Without ours, the holder is a Java thread.
    line.sole = decode(key, call("HGET", key, "coordinator") or 'java; exclusive 1 0 0 1 0 try ["",0] 0 0')
  end
  return line
end

local function storeSole(line, claim, lease)
  if line.channel then
    call("HSET", line.key, claim.id, "1", "coordinator", encode(claim))
    call("PEXPIRE", line.key, lease)
  else
    call("SET", line.key, encode(claim), "PX", lease)
  end
end

-- Returns how many clients heard of it.
local function removeSole(line)
  call("DEL", line.key)
  if not line.channel then
    return 0
  end
  -- Our waiters are quicker than Java's, so after three holds in ten they all hang back. Redisson ignores the 2.
  if find(line.sole.token, "[0-2]$") then
    redis.pcall(publish, line.channel, "2")
  end
  local heard = redis.pcall(publish, line.channel, "0")
  return type(heard) == "number" and heard or 0
end
