-- Runs one operation on its line. A name that starts with "redisson-" uses Redisson's layout.
--
-- Result  the operation's, or "error <message>"

local line

local function runOnLine(name, key, subject, argument)
  local shared = match(name, "^redisson%-(.*)")
  line = shared and openRedissonLine(key) or openLine(key)
  if not operations[shared or name] then
    defineRareOperations()
  end
  local result = operations[shared or name](line, subject, argument)
  announceEarlierEnd(line)
  saveLine(line)
  return result
end

local function runOperation(name, key, subject, argument)
  line = nil
  local succeeded, result = pcall(runOnLine, name, key, subject, argument)
  if succeeded then
    return result
  end
  -- Scripts do not roll back, and a holder must not vanish because, say, an ACL forbids the hash commands.
  if line and line.restore then
    redis.pcall(unpack(line.restore))
  end
  return "error " .. string.gsub(type(result) == "table" and result.err or tostring(result), "\n", " ")
end

return runOperation
