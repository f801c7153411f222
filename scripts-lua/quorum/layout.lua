-- Where a lock is stored, and as what.

local function lockKey(path)
  if ARGV[3] ~= "" and sub(path, 1, 5) == "lock:" then
    local bare = sub(ARGV[3], 2) .. sub(path, 6)
    if sub(bare, 1, #root) ~= root then
      return bare
    end
  end
  return root .. path
end

local function writeRecord(id, slots, token, tasks, since, holder)
  return id .. " " .. slots .. " " .. token .. " " .. tasks .. " " .. since .. " " .. holder
end
