-- Where a semaphore's holders are kept: a hash of id → "<end of lease> <record>". Each permit is a numbered slot that
-- needs a majority of its own, since by a mere count AB, BC and AC would all get one of two permits.

local permits = {}
local pools = {}

local function index(pool, record, value)
  pool.byId[record.id] = value
  for slot in string.gmatch(record.slots, "%d+") do
    pool.bySlot[tonumber(slot)] = value
  end
end

-- Read once a batch.
local function poolAt(path)
  if pools[path] then
    return pools[path]
  end
  local pool, key = { byId = {}, bySlot = {} }, root .. path
  for _, value in ipairs(call("HVALS", key)) do
    local expiry, text = match(value, "^(%d+) (.*)$")
    local record = text and readRecord(text) or error("WRONGTYPE", 0)
    record.expiresIn = expiry - now
    if record.expiresIn >= 0 then
      index(pool, record, record)
    else
      call("HDEL", key, record.id)
    end
  end
  pools[path] = pool
  return pool
end

function permits.find(path, id)
  return poolAt(path).byId[id]
end

function permits.slots(path)
  return poolAt(path).bySlot
end

function permits.put(path, id, text, lease)
  local pool, key, record = poolAt(path), root .. path, readRecord(text)
  call("HSET", key, id, format("%d ", now + lease) .. text)
  record.expiresIn = tonumber(lease)
  if pool.byId[id] then
    index(pool, pool.byId[id], nil)
  end
  index(pool, record, record)
  if call("PTTL", key) < record.expiresIn then
    call("PEXPIRE", key, lease)
  end
end

function permits.remove(path, id)
  local pool = poolAt(path)
  call("HDEL", root .. path, id)
  index(pool, pool.byId[id], nil)
end
