-- The general form of every operation. Returns the function that runs one.

local operations = {}
milliseconds = milliseconds or tonumber(string.sub(readMicros(), 1, -4))
local now = milliseconds

--@include claim
--@include processes
--@include line
--@include sole
--@include queue
--@include acquire
--@include renew
--@include release

local function defineRareOperations()
  --@include force-unlock
  --@include inspect
  --@include counters
end

--@include dispatch
