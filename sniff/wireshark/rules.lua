-- Rules add to the layouts what steers the parser. Each is named by a filter name without its "msmq.".
-- The functions take v, the values read so far under the same names, and r, the reader.
--   times   how often the header or field is there; once if absent
--   size    the field's bytes, where the layout has no fixed size
--   before  runs before it; after runs after it, and returns a reason if the packet is malformed
local rules = {}

local function when(condition) return function(v) return condition(v) and 1 or 0 end end
local function one_of(id, ...)
  local wanted = {}
  for _, value in ipairs({...}) do wanted[value] = true end
  return when(function(v) return wanted[v[id]] end)
end
local function value_of(id, unit) return function(v) return v[id] * (unit or 1) end end
local function align(_, r) r:align() end

rules["base.packet_size"] = {after = function(v, r)
  local size = v["base.packet_size"]
  if size < BASE_SIZE + 4 or size > MAX_SIZE then return "a packet has 20 to " .. MAX_SIZE .. " bytes" end
  r.limit = size
end}
rules["unparsed"] = {size = function(_, r)
  r.has_spare_bytes = r.offset < r.limit
  return r.limit - r.offset
end}
rules["internal.flags"] = {after = function(v)
  if v["internal.flags.pt"] < 1 or v["internal.flags.pt"] > 3 then return "the packet type PT must be 1, 2 or 3" end
end}
-- A SessionAck counts its SessionHeader in PacketSize, and a user message does not.
rules["session"] = {
  times = when(function(v) return v["base.flags.in"] == 1 or v["base.flags.sh"] == 1 end),
  before = function(v, r) if v["base.flags.in"] == 0 then r.limit = r.limit + SESSION_SIZE end end,
}

rules["user.flags"] = {after = function(v)
  local dq, aq = v["user.flags.dq"], v["user.flags.aq"]
  if v["user.flags.dm"] > 1 then return "the delivery mode DM must be 0 or 1" end
  if dq ~= 0 and dq ~= 3 and dq ~= 5 and dq ~= 7 then return "the destination queue type DQ must be 0, 3, 5 or 7" end
  if aq == 1 or aq == 4 then return "the admin queue type AQ cannot be 1 or 4" end
  if v["user.flags.mp"] == 0 then return "MP must be set" end
  if v["user.flags.th"] == 1 and v["user.flags.dm"] == 0 then return "a transactional message cannot be express" end
end}
local queue_types = {
  ["user.destination_queue"] = "user.flags.dq", ["user.admin_queue"] = "user.flags.aq", ["user.response_queue"] = "user.flags.rq",
}
for queue, form in pairs(queue_types) do
  local count = queue .. ".count"
  rules[queue] = {times = when(function(v) return v[form] > 1 end)}
  rules[count] = {times = one_of(form, 7), after = function(v)
    if v[count] == 0 or v[count] % 2 == 1 then return "UTF-16 text has an even size of 2 or more" end
  end}
  rules[queue .. ".direct_format_name"] = {times = one_of(form, 7), size = value_of(count), after = align}
  rules[queue .. ".public_queue_identifier"] = {times = one_of(form, 5)}
  rules[queue .. ".source_queue_manager"] = {times = one_of(form, 6)}
  rules[queue .. ".private_queue_identifier"] = {times = one_of(form, 2, 3, 4, 6)}
end

for id, flag in pairs({
  ["user.connector_type"] = "user.flags.cq", ["transaction"] = "user.flags.th", ["security"] = "user.flags.sh",
  ["debug"] = "base.flags.dh", ["soap"] = "user.flags.hh", ["multi_queue"] = "user.flags.mq",
  ["transaction.connector_qm_guid"] = "transaction.flags.cg", ["debug.queue_identifier"] = "debug.flags.qt",
}) do
  rules[id] = {times = one_of(flag, 1)}
end

for id, size in pairs({
  ["security.security_id"] = "security.sender_id_size", ["security.encryption_key"] = "security.encryption_key_size",
  ["security.signature"] = "security.signature_size", ["security.sender_cert"] = "security.sender_cert_size",
  ["security.provider_info"] = "security.provider_info_size", ["multi_queue.signature.signature"] = "multi_queue.signature.size",
}) do
  rules[id] = {size = value_of(size), after = align}
end

rules["properties.label_length"] = {after = function(v)
  if v["properties.label_length"] > MAX_LABEL + 1 then return "a label has at most " .. MAX_LABEL .. " units and a null" end
end}
rules["properties.label"] = {size = value_of("properties.label_length", 2)}
rules["properties.extension_data"] = {size = value_of("properties.extension_size")}
rules["properties.message_body"] = {size = value_of("properties.message_size")}
rules["properties.spare_body"] = {after = align, size = function(v, r)
  local spare = v["properties.allocation_body_size"] - v["properties.message_size"]
  return spare > 0 and spare <= r.limit - r.offset and spare or 0
end}

rules["debug.flags"] = {after = function(v)
  if v["debug.flags.qt"] > 1 then return "the queue type QT must be 0 or 1" end
end}

-- The body section may or may not be aligned.
rules["soap.header"] = {size = value_of("soap.header_data_length", 2), after = function(_, r)
  local ahead = r:peek(4)
  if #ahead < 4 or ahead:sub(3) == "\132\3" then r:align() end
end}
rules["soap.body"] = {size = value_of("soap.body_data_length", 2), after = align}

for _, list in ipairs({"multi_queue.destination", "multi_queue.administration", "multi_queue.response"}) do
  local element, form = list .. ".element", list .. ".element.format_type"
  rules[list] = {before = function(_, r) r.list_start = r.offset end, after = function(v, r)
    local unused = v[list .. ".header_size"] - (r.offset - r.list_start)
    if unused < 0 then return "HeaderSize is less than the header takes" end
    r:pad(unused)
    r:align()
  end}
  rules[element] = {times = value_of(list .. ".element_count")}
  rules[form] = {after = function(v, r)
    if one_of(form, 1, 2, 3, 6)(v) == 0 then return "must be 1, 2, 3 or 6" end
    if v[form] ~= 3 then r:align() end
  end}
  rules[element .. ".direct_format_name"] = {times = one_of(form, 3), size = function(_, r) return r:terminated_size() end}
  rules[element .. ".public_queue_identifier"] = {times = one_of(form, 1)}
  rules[element .. ".source_queue_manager"] = {times = one_of(form, 2)}
  rules[element .. ".private_queue_identifier"] = {times = one_of(form, 2)}
  rules[element .. ".distribution_list_identifier"] = {times = one_of(form, 6)}
end

rules["order_ack"] = {times = one_of("properties.message_class", ORDER_ACK)}
rules["final_ack"] = {times = when(function(v) return v["properties.message_class"] ~= ORDER_ACK end)}
