-- wrk script: sends new events for random learners.
--   KEY=... wrk -s events.lua URL -- BATCH LEARNERS ITEMS events|xapi
local batch, learners, items, form, sent, run
local headers = { Authorization = "Bearer " .. os.getenv("KEY"), ["Content-Type"] = "application/json" }
local forms = {
  events = { "/v1/events", '{"learner":"%d","item":"%d","id":"%08x-0000-4000-8000-%012x"}' },
  xapi = {
    "/xapi/statements",
    '{"actor":{"account":{"homePage":"https://learn.example.org","name":"%d"}},'
      .. '"verb":{"id":"http://id.tincanapi.com/verb/viewed"},'
      .. '"object":{"id":"%d","definition":{"type":"http://adlnet.gov/expapi/activities/course"}},'
      .. '"id":"%08x-0000-4000-8000-%012x","timestamp":"' .. os.date("!%Y-%m-%dT%H:%M:%SZ") .. '"}',
  },
}

function init(args)
  batch, learners, items, form = tonumber(args[1]), tonumber(args[2]), tonumber(args[3]), forms[args[4]]
  sent, run = 0, os.time()
  math.randomseed(run)
end

function request()
  local events = {}
  for place = 1, batch do
    sent = sent + 1
    events[place] = form[2]:format(math.random(learners) - 1, math.random(items) - 1, run, sent)
  end
  return wrk.format("POST", form[1], headers, "[" .. table.concat(events, ",") .. "]")
end
