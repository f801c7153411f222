-- Taking and releasing a lock that nobody else wants, just as take.lua and release.lua would.

if run and not isSemaphore then
  local id, lease, token, ceiling, tasks, holder =
    match(request, "^take (%S+) %d+ %a+ 1 1 0 (%d+) (%d+) (%d+) (%d+) ([^\n]*)")
  local released = not id and match(request, "^release (%S+ )")
  local key = (id or released) and call("EXISTS", root .. "line:" .. path) == 0 and lockKey(path)
  if key and id then
    local reply = redis.pcall("SET", key, writeRecord(id, "0", token, tasks, nowText, holder), "NX", "PX", lease)
    if reply and not reply.err then
      result = isAboveCounter(token) and "yes -1 0 fresh" or "yes -1 0 stale"
      raiseCounter(ceiling)
    end
  elseif key then
    local value = redis.pcall("GET", key)
    result = type(value) == "string" and sub(value, 1, #released) == released and call("DEL", key) and "yes"
  end
end
