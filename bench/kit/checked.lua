-- For wrk: posts one body, and counts the replies that hold the expected text.
local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  wrk.method, wrk.body, expected = "POST", args[1], args[2]
  good, bad = 0, 0
  -- Calls that share an MCP session each need an id of their own, of one length.
  before, after = wrk.format():match('^(.-"jsonrpc": "2.0", "id": )100000000(.*)$')
  whole, id = wrk.format(), 100000000
end

function request()
  id = id + 1
  return before and before .. id .. after or whole
end

function response(status, headers, body)
  if status == 200 and body:find(expected, 1, true) then good = good + 1 else bad = bad + 1 end
end

function done(summary)
  local errors = summary.errors
  local right, wrong = 0, errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    right, wrong = right + thread:get("good"), wrong + thread:get("bad")
  end
  io.write(string.format("checked %d %d %d\n", right, wrong, summary.duration))
end
