-- The summary is the Info column, and the fields that people filter by most, named as in mqsniff's JSON.

for id, name in pairs({
  type = "Type", id = "Message id", delivery = "Delivery", class = "Class", label = "Label", text = "Body as text",
  destination = "Destination", admin_queue = "Admin queue", response_queue = "Response queue",
}) do
  fields[id] = ProtoField.string("msmq." .. id, name)
end

local experts = {
  malformed = ProtoExpert.new("msmq.malformed", "Malformed packet", expert.group.MALFORMED, expert.severity.ERROR),
  truncated = ProtoExpert.new("msmq.truncated", "Packet cut short", expert.group.UNDECODED, expert.severity.WARN),
  skipped = ProtoExpert.new("msmq.skipped", "Bytes that start no packet", expert.group.UNDECODED, expert.severity.NOTE),
  refused = ProtoExpert.new("msmq.refused", "Session refused", expert.group.RESPONSE_CODE, expert.severity.WARN),
  nack = ProtoExpert.new("msmq.nack", "Negative acknowledgment", expert.group.RESPONSE_CODE, expert.severity.WARN),
}

-- printable keeps a sender's control characters, C1 and the direction overrides included, out of the terminal.
local function printable(text)
  local function escape(c) return string.format("\\x%02x", c:byte()) end
  for _, control in ipairs({"[\1-\31\127]", "\194[\128-\159]", "\226\128[\168-\174]", "\226\129[\166-\169]"}) do
    text = text:gsub(control, function(bytes) return (bytes:gsub(".", escape)) end)
  end
  return text
end

-- queue_name gives a queue's format name, and the host of a private one.
local function queue_name(v, queue)
  local form = v[queue_types[queue]]
  if form == 0 then return nil end
  if form == 1 then return queue_name(v, "user.admin_queue") end
  if form == 5 then return "PUBLIC=" .. v[queue .. ".public_queue_identifier"] end
  if form == 7 then return "DIRECT=" .. v[queue .. ".direct_format_name"] end
  local host = form == 2 and v["user.source_queue_manager"] or form == 3 and v["user.queue_manager_address"]
    or form == 6 and v[queue .. ".source_queue_manager"]
    or select(2, queue_name(v, "user.admin_queue")) or "00000000-0000-0000-0000-000000000000"
  return string.format("PRIVATE=%s\\%08x", host, v[queue .. ".private_queue_identifier"]), host
end

local function is_tx_ack(v)
  if v["properties.message_size"] ~= 36 or v["properties.label"] ~= "QM Ordering Ack" then return false end
  local suffix, direct = "\\private$\\" .. ORDER_QUEUE, v["user.destination_queue.direct_format_name"]
  if direct then return direct:sub(-#suffix):lower() == suffix end
  return v["user.destination_queue.private_queue_identifier"] == ORDER_QUEUE_NUMBER
end

local function body_text(v)
  local body, body_type = v["properties.message_body"], v["properties.body_type"]
  if not body or v["properties.privacy_level"] ~= 0 then return nil end
  if body_type == 8 or body_type == 31 then return body:le_ustring() end
  local text = body:string(ENC_UTF_8)
  if text == body:bytes():raw() and not text:find("[\0-\8\14-\31]") then return text end
end

local function class_name(v)
  local class = v["properties.message_class"]
  return value_names["properties.message_class"][class] or string.format("0x%04x", class)
end

local function message_facts(v)
  return {
    {"id", message_id_text(v["user.source_queue_manager"], v["user.message_id"])},
    {"class", class_name(v)},
    {"delivery", v["user.flags.th"] == 1 and "transactional" or v["user.flags.dm"] == 1 and "recoverable" or "express"},
    {"destination", (queue_name(v, "user.destination_queue"))},
    {"admin_queue", (queue_name(v, "user.admin_queue"))},
    {"response_queue", (queue_name(v, "user.response_queue"))},
    {"label", v["properties.label"]},
    {"text", body_text(v)},
  }
end

local function refusal(flag) return flag == 1 and " REFUSED" or "" end

local function session_info(v)
  local info = string.format("received=%d", v["session.ack_sequence_number"])
  if v["session.recoverable_msg_ack_flags"] ~= 0 then
    info = info .. string.format(" stored=%d/0x%x", v["session.recoverable_msg_ack_seq_number"], v["session.recoverable_msg_ack_flags"])
  end
  return info .. " window=" .. v["session.window_size"]
end

local function sequence_info(v, header)
  return "seq=" .. v[header .. ".tx_sequence_id"]:le_uint64():tohex() .. "/" .. v[header .. ".tx_sequence_number"]
end

local infos = {session_ack = function(v) return "SessionAck " .. session_info(v) end}

function infos.ping(v)
  return "Ping" .. refusal(v["ping.flags.rf"]) .. " cookie=" .. v["ping.cookie"] .. " qm=" .. v["ping.qm_guid"]
end

function infos.establish_connection(v)
  return "EstablishConnection" .. refusal(v["internal.flags.cs"])
    .. " client=" .. v["establish.client_guid"] .. " server=" .. v["establish.server_guid"]
end

function infos.connection_parameters(v)
  return "ConnectionParameters" .. refusal(v["internal.flags.cs"])
    .. " window=" .. v["parameters.window_size"] .. " ack_timeout=" .. v["parameters.ack_timeout"] .. "ms"
end

function infos.order_ack(v) return "OrderAck " .. sequence_info(v, "order_ack") end

function infos.final_ack(v)
  return "FinalAck " .. class_name(v) .. " " .. sequence_info(v, "final_ack")
    .. " for " .. message_id_text(v["final_ack.source_guid"], v["final_ack.message_id"])
end

function infos.user_message(v)
  local info = "Message #" .. v["user.message_id"] .. " to " .. (queue_name(v, "user.destination_queue") or "no queue")
  if v["properties.message_class"] ~= 0 then info = info .. " " .. class_name(v) .. " for " .. v["properties.correlation_id"] end
  if v["properties.label"] then info = info .. ' "' .. v["properties.label"] .. '"' end
  if v["user.flags.th"] == 1 then info = info .. " " .. sequence_info(v, "transaction") end
  info = info .. " " .. v["properties.message_size"] .. " bytes"
  return v["base.flags.sh"] == 1 and info .. " + ack " .. session_info(v) or info
end

-- summarize adds the summary's fields to a packet that was read whole, and returns its line.
local function summarize(tree, kind, v)
  tree:add(fields.type, kind):set_generated()
  if v["user.flags"] then
    for _, fact in ipairs(message_facts(v)) do
      if fact[2] then tree:add(fields[fact[1]], fact[2]):set_generated() end
    end
    if v["properties.message_class"] >= 0x8000 then
      tree:add_proto_expert_info(experts.nack, "Negative acknowledgment: " .. class_name(v))
    end
  end
  if v["internal.flags.cs"] == 1 or v["ping.flags.rf"] == 1 then tree:add_proto_expert_info(experts.refused) end
  return printable(infos[kind](v))
end
