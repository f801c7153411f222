-- One out and one in: the first waiter is alive, and wants just what the holder had, and then nobody else fits.

local RECORD = "^%S+ ((%a+) %d+ (%d+)) (%d+) (%d+) %d+ %a+ "
local queue, leases = base .. "queue:" .. name, base .. "leases:" .. name
local share, mode, allowed, _, oldTasks = match(own and not waits and waiting ~= "0" and own or "", RECORD)
if mode == "permits" then
  local setting = redis.pcall("GET", base .. "value:" .. name)
  allowed = type(setting) == "string" and match(setting, "^%d+") or not setting and allowed
end

local isFull = (mode == "exclusive" and holders == "1") or (mode == "permits" and used == allowed)
local heir = isFull and (gaps == "0" or waiting ~= "1") and redis.pcall("LINDEX", queue, "0")
local record = type(heir) == "string" and call("HGET", key, heir)
local wanted, _, _, asked = match(record or "", RECORD)

if share and wanted == share then
  local process, serial = match(heir, "^(.*):(%d+);")
  asked = tonumber(asked)
  local lease = asked
  if process ~= caller then
    local heard = redis.pcall("PUBSUB", publish == "SPUBLISH" and "SHARDNUMSUB" or "NUMSUB", base .. "to:" .. process)
    lease = heard[2] ~= 0 and call("PTTL", base .. "alive:" .. process) or 0
  end
  local ends = now + math.min(lease, asked)
  soonest = holders == "1" and ends or math.min(soonest, ends)

  local needsNoNews = soonest >= (told > now and told or now + CHECK_INTERVAL)
  local fitsExpiry = lease > 0 and now + math.max(lease, asked) <= keep

  -- A removal comes first, since it lets the script write even when memory is full.
  if needsNoNews and fitsExpiry and redis.pcall("ZREM", leases, id) == 1 then
    call("HDEL", key, id)
    call("LPOP", queue)
    call("ZADD", leases, format("%d", now + lease), heir)
    if holders == "1" then
      call("PEXPIRE", leases, format("%d", keep - now))
    end
    waiting, tasks = waiting - 1, tasks - oldTasks
    changes = { heir, string.sub(record, 1, -4) .. nextToken() .. " " .. micros }
    notices = notices or {}
    notices[process] = notices[process] or {}
    table.insert(notices[process], format("granted %s %s %d %s", serial, counter, lease, micros))
    result, counterMoved = "removed", true
  end
end
