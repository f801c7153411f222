-- A new claim that cannot enter beside the present holders, or ahead of the present waiters.

local mode, permits, newTasks, entry = match(subject, "^%S+ (%a+) (%d+) %d+ %d+ (%d+) %d+ (%a+)")
local isBlocked = isQueueTended
  or exclusive ~= "0"
  or mode == "exclusive"
  or (limit and used + permits > tonumber(limit))

if isBlocked and not own and entry == "try" then
  result = "busy"
elseif isBlocked and not own and now + ALIVE <= keep and now + CHECK_INTERVAL <= soonest then
  local queue = base .. "queue:" .. name
  local length = redis.pcall("RPUSH", queue, id)
  if type(length) == "number" then
    if length == 1 then
      call("PEXPIRE", queue, format("%d", keep - now))
    end
    waiting, tasks, told = waiting + 1, tasks + newTasks, math.max(told, now + CHECK_INTERVAL)
    changes = { id, subject .. " 0 0" }
    checkedIn = checkedIn or call("SET", base .. "alive:" .. caller, hearing, "PX", ALIVE)
    result = "joined 1001"
  end
end
