-- Tells Stockade whether this rspamd learns from scans, and how long a scan may take, in the
-- description of a symbol that never fires. It changes no score.
do
  local config, facts = rspamd_config:get_ucl(), {}

  local function report(section, wanted)
    if type(section) ~= 'table' then return end
    for key, value in pairs(section) do
      if key == wanted then
        -- A key that is given twice has a list of values.
        for _, one in ipairs(type(value) == 'table' and value[1] and value or { value }) do
          table.insert(facts, key .. '=' .. (type(one) == 'table' and 'true' or tostring(one)))
        end
      else
        report(value, wanted)
      end
    end
  end

  report(config.classifier, 'autolearn')
  report(config.neural, 'allow_local')
  -- rspamd's default is 8 seconds.
  report({ task_timeout = (config.options or {}).task_timeout or 8 }, 'task_timeout')
  report(config.worker, 'task_timeout')
  rspamd_config:set_metric_symbol({
    name = 'STOCKADE_SETTINGS',
    score = 0,
    description = 'For Stockade: ' .. table.concat(facts, ' '),
  })
end
