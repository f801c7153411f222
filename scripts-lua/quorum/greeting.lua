-- Finding out whether this is the server process that stored the state.

-- The run id and a lower bound on the uptime. Where INFO is forbidden, the first caller's id names the server.
local function describeProcess()
  local info = redis.pcall("INFO", "server")
  if type(info) ~= "string" then
    return run or ARGV[1] .. micros, 0
  end
  return match(info, "run_id:(%x+)"), math.max(match(info, "uptime_in_seconds:(%d+)") - 1, 0) * 1000
end

-- Tokens never outrun the clock, so starting from it keeps them above any that were forgotten.
local function startAfresh(runId, age)
  raiseCounter(micros)
  born, run = format("%d", nowText - age), runId
  call("HSET", KEYS[1], "format", "1", "run", run, "born", born)
end

if not run and sub(ARGV[4], 1, 5) ~= "hello" then
  startAfresh(describeProcess(), 0)
end

-- The first operation on every connection.
-- Result  the server's identity
function operations.hello()
  if ARGV[2] ~= "0" then
    -- Longer than TCP goes on resending. The DEL lets the script write even when memory is full.
    call("DEL", KEYS[2])
    call("SET", KEYS[2], ARGV[2], "PX", "1200000")
  end
  local runId, uptime = describeProcess()
  if runId ~= run then
    startAfresh(runId, uptime)
  end
  return run
end

function operations.ping()
  return "pong"
end
