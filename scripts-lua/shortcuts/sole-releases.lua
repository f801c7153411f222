-- A resource with one holder and no queue is a single string, "<record> <token> <since>", that expires with its
-- lease. If the batch starts with releases, those are done here, all in two calls.

if string.sub(ARGV[2], 1, 9) == "release  " then
  local releases = #ARGV[2] == 9 and (#ARGV - 2) / 2 or tonumber(string.sub(ARGV[2], 10))
  local values, freed = call("MGET", unpack(ARGV, 3, 2 + releases)), 0
  for index = 1, releases do
    local value = values[index]
    if value and find(value, ARGV[2 + releases + index], 1, true) == 1 then
      freed = freed + 1
      values[freed], results[index] = ARGV[2 + index], "removed"
    else
      results[index] = false
    end
  end
  if freed > 0 then
    call("DEL", unpack(values, 1, freed))
  end
  if 2 + 2 * freed == #ARGV and not resent then
    return freed == 1 and "removed" or table.concat(results, "\n")
  end
end
