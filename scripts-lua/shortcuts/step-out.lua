-- One of several readers leaves, which lets nobody in. After a very large wave, more readers may still be due.

local oldTasks = not waits and match(own, "^%S+ shared 1 %d+ %d+ (%d+) %d+ %a+ ")
local hasCompany = holders ~= "1" and tonumber(holders) < 100

if oldTasks and hasCompany and isQueueTended and redis.pcall("ZREM", base .. "leases:" .. name, id) == 1 then
  call("HDEL", key, id)
  holders, used, tasks = holders - 1, used - 1, tasks - oldTasks
  changes = {}
  result = "removed"
end
