-- Letting go of a lock without waking anyone, and taking it back.

if operation == "offer" then
  -- Any other operation now removes the claim, as if it had been released.
  result = redis.pcall("HEXISTS", key, subject) == 1 and redis.pcall("HSET", key, "offered", subject) == 1 and "offered"
elseif operation == "retake" then
  result = redis.pcall("HGET", key, "offered") == subject and call("HDEL", key, "offered") and "retaken"
end
