-- Which waiting processes are alive, and the notices that go to them.

-- What is left to one that has lost its subscription: enough to say that it is still there.
local UNHEARD = 300

local lives = {}

local function processOf(id)
  return match(id, "^[^:]*")
end

local function checkIn()
  checkedIn = checkedIn or call("SET", base .. "alive:" .. caller, hearing, "PX", ALIVE)
end

-- How much longer the process counts as alive; below 1 when it does not.
local function lifeOf(process)
  if process == caller then
    return ALIVE
  end
  lives[process] = lives[process] or call("PTTL", base .. "alive:" .. process)
  return lives[process]
end

-- A killed process loses its subscription at once. So does a reconnecting one, which says "polling" next.
local function cutLifeIfUnheard(process)
  if process == caller or lifeOf(process) <= UNHEARD then
    return false
  end
  local subscribers =
    redis.pcall("PUBSUB", publish == "SPUBLISH" and "SHARDNUMSUB" or "NUMSUB", base .. "to:" .. process)
  if subscribers[2] ~= 0 or call("GET", base .. "alive:" .. process) ~= "listening" then
    return false
  end
  call("PEXPIRE", base .. "alive:" .. process, UNHEARD)
  lives[process] = UNHEARD
  return true
end

local function notify(id, event, details)
  local process, serial = match(id, "^(.*):(%d+);")
  if process then
    notices = notices or {}
    notices[process] = notices[process] or {}
    table.insert(notices[process], event .. " " .. serial .. details)
  end
end
