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

local PROOF_SIZE = 1024 -- enough to hold the headers before a body
local tcp_stream, tcp_length, tcp_lost = Field.new("tcp.stream"), Field.new("tcp.len"), Field.new("tcp.analysis.lost_segment")

-- A direction is seeking from lost or skipped bytes until its next whole packet. Wireshark shows frames again in
-- any order, so began_seeking keeps what each call found on the first pass.
local seeking, began_seeking = {}, {}
function msmq.init() seeking, began_seeking = {}, {} end

local function direction_of(pinfo) return string.format("%s %s %d", tostring(tcp_stream()), tostring(pinfo.src), pinfo.src_port) end

local function begins_seeking(tvb, pinfo)
  local call = string.format("%d %d %d", pinfo.number, tvb:offset(), tvb:len())
  if not pinfo.visited then
    -- If the hole ends inside a packet of known length, Wireshark passes only what follows that packet.
    local follows_hole = tcp_lost() and tvb:reported_len() == tcp_length().value
    began_seeking[call] = follows_hole or seeking[direction_of(pinfo)] or nil
  end
  return began_seeking[call]
end

-- is_disproved has mqsniff's tests of a false start: a fault, spare bytes, or a sequel that starts no packet.
local function is_disproved(tvb, offset)
  local r = new_reader(tvb, offset)
  local fault = attempt(read_packet, r)
  if r.has_spare_bytes then return true end
  if fault then return not fault.truncated end
  return not packet_length(tvb, offset + r.offset)
end

-- next_packet looks for a packet after lost bytes. The signature also occurs inside packets, so a candidate must
-- parse as far as it goes. The last bytes may hold the start of a signature.
local function next_packet(tvb, bytes, offset)
  while true do
    local found = bytes:find("\16...LIOR", offset + 2) or bytes:find("\16", math.max(offset + 2, #bytes - 6), true)
    if not found then return #bytes end
    offset = found - 1
    if not is_disproved(tvb, offset) then return offset end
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
  local offset, bytes, in_doubt = 0, nil, begins_seeking(tvb, pinfo)
  local can_wait = pinfo.can_desegment > 0 and tvb:len() == tvb:reported_len()
  while offset < tvb:len() do
    local length, left = packet_length(tvb, offset), tvb:len() - offset
    if not length or in_doubt and is_disproved(tvb, offset) then
      bytes, in_doubt = bytes or tvb:raw(), true
      length = next_packet(tvb, bytes, offset) - offset
      root:add(msmq, tvb(offset, length)):add_proto_expert_info(experts.skipped)
      add_info(pinfo, length .. " bytes skipped")
    elseif length > 0 and length <= left then
      show_packet(read_packet, tvb, offset, length, pinfo, root)
      in_doubt = nil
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
  if not pinfo.visited then seeking[direction_of(pinfo)] = in_doubt end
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
