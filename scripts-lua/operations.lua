-- The general form of every operation. Returns the function that runs one, and the one that sends the notices.

local format = string.format
local base = string.sub(KEYS[1], 1, -#"token" - 1)
local operations = {}
local now = readClock()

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
