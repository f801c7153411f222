-- Taking and releasing a lock that nobody else wants, just as take.lua and release.lua would.

if not isSemaphore and (name == "take" or name == "release") and call("EXISTS", root .. "line:" .. path) == 0 then
  local key = lockKey(path)
  if name == "take" then
    local lease, token, ceiling, tasks, holder = match(details, "^%d+ %a+ 1 1 0 (%d+) (%d+) (%d+) (%d+) (.*)")
    local reply = redis.pcall("SET", key, writeRecord(id, "0", token, tasks, nowText, holder), "NX", "PX", lease)
    if reply and not reply.err then
      result = tonumber(token) > counter and "yes -1 0 fresh" or "yes -1 0 stale"
      raiseCounter(ceiling)
    end
  else
    local value = redis.pcall("GET", key)
    result = type(value) == "string" and sub(value, 1, #id + 1) == id .. " " and call("DEL", key) and "yes"
  end
end
