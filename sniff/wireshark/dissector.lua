-- Finding packets in TCP streams and UDP datagrams.

local internal_kinds = {"session_ack", "establish_connection", "connection_parameters"}

local function read_base(r) r:walk(layouts.user_message, 1, 1) end

local function read_ping(r)
  r.kind = "ping"
  r:walk(layouts.ping)
end

local function read_packet(r)
  local v = r.values
  read_base(r)
  if v["base.flags.in"] == 1 then
    r:walk(layouts.session_ack, 2, 2)
    r.kind = internal_kinds[v["internal.flags.pt"]]
    return r:walk(layouts[r.kind], 3)
  end
  r.kind = "user_message"
  r:walk(layouts.user_message, 2)
  if is_tx_ack(v) then
    local body = new_reader(r.tvb, v["properties.message_body"]:offset(), v)
    body.tree = r.tree
    body:walk(layouts.tx_ack)
    r.kind = v["properties.message_class"] == ORDER_ACK and "order_ack" or "final_ack"
  end
end

-- packet_length gives the bytes of the packet at offset: nil if none starts there, and 0 if it is too early to say.
local function packet_length(tvb, offset)
  local r = new_reader(tvb, offset)
  local fault = attempt(read_base, r)
  if fault then return fault.truncated and 0 or nil end
  local has_session = r.values["base.flags.in"] == 0 and r.values["base.flags.sh"] == 1
  return r.limit + (has_session and SESSION_SIZE or 0)
end

-- doubted holds the BaseHeaders that a search found at the end of a segment. What follows may yet disprove them.
local doubted = {}
local PROOF_SIZE = 1024 -- enough to hold the headers before a body
function msmq.init() doubted = {} end

local function is_doubted(tvb, offset)
  return tvb:len() - offset >= BASE_SIZE and doubted[tvb:raw(offset, BASE_SIZE)]
end

local function is_disproved(tvb, offset)
  local fault = attempt(read_packet, new_reader(tvb, offset))
  return fault and not fault.truncated
end

-- next_packet looks for a packet after lost bytes. The signature also occurs inside packets, so a candidate must
-- parse as far as it goes. The last bytes may hold the start of a signature.
local function next_packet(tvb, bytes, offset)
  while true do
    local found = bytes:find("\16...LIOR", offset + 2) or bytes:find("\16", math.max(offset + 2, #bytes - 6), true)
    if not found then return #bytes end
    offset = found - 1
    if not is_disproved(tvb, offset) then
      if packet_length(tvb, offset) > #bytes - offset then doubted[bytes:sub(found, offset + BASE_SIZE)] = true end
      return offset
    end
  end
end

-- One frame may bring several calls: one for a reassembled packet, and one for the rest of the segment.
local function add_info(pinfo, text)
  local is_first = not pinfo.private.msmq
  pinfo.private.msmq = "shown"
  pinfo.cols.protocol:set("MSMQ")
  if is_first then pinfo.cols.info:clear() end
  pinfo.cols.info:append((is_first and "" or "; ") .. text)
  pinfo.cols.info:fence()
end

local function show_packet(read, tvb, offset, size, pinfo, root)
  local tree = root:add(msmq, tvb(offset, size))
  local r = new_reader(tvb, offset)
  r.tree = tree
  local fault = attempt(read, r)
  local line
  if fault then
    tree:add_proto_expert_info(fault.truncated and experts.truncated or experts.malformed, fault.message)
    line = fault.truncated and "Cut short" or "Malformed: " .. fault.message
  else
    line = summarize(tree, r.kind, r.values)
  end
  tree:append_text(", " .. line)
  add_info(pinfo, line)
end

local function dissect_stream(tvb, pinfo, root)
  local offset, bytes = 0, nil
  local can_wait = pinfo.can_desegment > 0 and tvb:len() == tvb:reported_len()
  while offset < tvb:len() do
    local length, left = packet_length(tvb, offset), tvb:len() - offset
    local in_doubt = is_doubted(tvb, offset)
    if not length or in_doubt and is_disproved(tvb, offset) then
      bytes = bytes or tvb:raw()
      length = next_packet(tvb, bytes, offset) - offset
      root:add(msmq, tvb(offset, length)):add_proto_expert_info(experts.skipped)
      add_info(pinfo, length .. " bytes skipped")
    elseif length > 0 and length <= left then
      show_packet(read_packet, tvb, offset, length, pinfo, root)
    elseif can_wait then
      pinfo.desegment_offset = offset
      local look_again = length == 0 or in_doubt and left < PROOF_SIZE
      pinfo.desegment_len = look_again and DESEGMENT_ONE_MORE_SEGMENT or length - left
      break
    else
      show_packet(read_packet, tvb, offset, left, pinfo, root)
      break
    end
    offset = offset + length
  end
  return tvb:len()
end

local UDP = 3 -- Wireshark's PT_UDP

function msmq.dissector(tvb, pinfo, root)
  if pinfo.port_type ~= UDP then return dissect_stream(tvb, pinfo, root) end
  if attempt(read_ping, new_reader(tvb, 0)) then return 0 end
  show_packet(read_ping, tvb, 0, tvb:len(), pinfo, root)
  return tvb:len()
end

-- On any other port, a segment that starts with a BaseHeader claims its connection.
local function claim_stream(tvb, pinfo, root)
  if tvb:len() < BASE_SIZE or tvb:raw(4, 4) ~= "LIOR" or not packet_length(tvb, 0) then return false end
  pinfo.conversation = msmq
  dissect_stream(tvb, pinfo, root)
  return true
end

msmq.fields = fields
msmq.experts = experts
msmq:register_heuristic("tcp", claim_stream)
DissectorTable.get("tcp.port"):add(TCP_PORT, msmq)
DissectorTable.get("udp.port"):add(PING_PORT, msmq)
