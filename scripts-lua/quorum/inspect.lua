-- Result  JSON: [[[id, tasks] for each waiter], [[id, slots, token, tasks, since, age, expires in, holder], …]]

function operations.inspect(shelf, path)
  local waiters, holders, seen = {}, {}, {}
  for _, entry in ipairs(call("ZRANGE", lineKey(path), "0", "-1")) do
    if lifeOf(entry) >= 0 then
      waiters[#waiters + 1] = format('["%s",%s]', match(entry, "^(%S+) (%d+)$"))
    end
  end
  for _, record in pairs(shelf.slots(path)) do
    if not seen[record] then
      seen[record] = true
      local claim = format('"%s","%s",%s,%s', record.id, record.slots, record.token, record.tasks)
      local times = format("%s,%d,%d", record.since, now - record.since, record.expiresIn)
      holders[#holders + 1] = "[" .. claim .. "," .. times .. "," .. record.holder .. "]"
    end
  end
  return "[[" .. table.concat(waiters, ",") .. "],[" .. table.concat(holders, ",") .. "]]"
end
