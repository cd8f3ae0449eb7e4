local msmq = Proto("msmq", "Microsoft Message Queuing")

-- Registering the layouts.

local fields, value_names = {}, {}
local integer_types = {[1] = "uint8", [2] = "uint16", [4] = "uint32", [8] = "uint64"}
local integer_bases = {uint = base.DEC, size = base.DEC, seconds = base.DEC, hex = base.HEX, flags = base.HEX}
local other_types = {bytes = "bytes", reserved = "bytes", guid = "guid", utf16 = "string", sid = "string", message_id = "string"}

local function new_field(node)
  local filter = "msmq." .. node.id
  if not node.kind then return ProtoField.none(filter, node.name) end
  if node.kind == "time" then return ProtoField.absolute_time(filter, node.name, base.UTC) end
  if other_types[node.kind] then return ProtoField[other_types[node.kind]](filter, node.name) end
  for _, part in ipairs(node) do
    fields[part.id] = ProtoField[integer_types[node.size]]("msmq." .. part.id, part.name, base.DEC, part.names, part.mask)
  end
  value_names[node.id] = node.names
  return ProtoField[integer_types[node.size]](filter, node.name, integer_bases[node.kind], node.names)
end

local function register(nodes)
  for _, node in ipairs(nodes) do
    -- Packets share headers, and each is registered once.
    fields[node.id] = fields[node.id] or new_field(node)
    if not node.kind then register(node) end
  end
end
for _, layout in pairs(layouts) do register(layout) end
fields.padding = ProtoField.bytes("msmq.padding", "Padding")

-- Values.

-- The versions of Lua that Wireshark ships with share no bit operators.
local function bits_of(value, mask)
  while mask % 2 == 0 do value, mask = math.floor(value / 2), math.floor(mask / 2) end
  return value % (mask + 1)
end

local function guid_text(range)
  local hex = range:bytes():tohex(true)
  return string.format("%08x-%04x-%04x-%s-%s",
    range(0, 4):le_uint(), range(4, 2):le_uint(), range(6, 2):le_uint(), hex:sub(17, 20), hex:sub(21, 32))
end

-- .NET prints the ordinal as a signed number.
local function message_id_text(guid, ordinal)
  return string.format("%s\\%d", guid, ordinal < 0x80000000 and ordinal or ordinal - 0x100000000)
end

local function sid_text(range, v)
  local size = range:len()
  local count = size >= 8 and range(1, 1):uint()
  if v["security.flags.st"] ~= 1 or not count or count > 15 or size ~= 8 + 4 * count or range(0, 1):uint() ~= 1 then
    return range:bytes():tohex(true)
  end
  local text = "S-1-" .. (range(2, 2):uint() == 0 and range(4, 4):uint() or "0x" .. range(2, 6):bytes():tohex(true))
  for i = 1, count do text = text .. "-" .. range(4 + 4 * i, 4):le_uint() end
  return text
end

local texts = {
  guid = guid_text,
  sid = sid_text,
  utf16 = function(range) return range:le_ustring() end,
  message_id = function(range) return message_id_text(guid_text(range(0, 16)), range(16, 4):le_uint()) end,
}

-- A Reader walks a layout over one packet. With no tree it only checks.

local Reader = {}
Reader.__index = Reader

local function new_reader(tvb, start, values)
  return setmetatable({tvb = tvb, start = start, offset = 0, limit = math.huge, values = values or {}}, Reader)
end

function Reader:fail(name, reason) error({message = name .. " at offset " .. self.offset .. ": " .. reason}) end

function Reader:available() return math.min(self.limit, self.tvb:len() - self.start) - self.offset end

function Reader:peek(size)
  size = math.min(size, self:available())
  return size > 0 and self.tvb:raw(self.start + self.offset, size) or ""
end

function Reader:terminated_size()
  local size, available = 2, self:available()
  while size <= available and self.tvb(self.start + self.offset + size - 2, 2):uint() ~= 0 do size = size + 2 end
  return size
end

function Reader:take(name, size)
  if size > self.limit - self.offset then self:fail(name, "runs past the end of the packet") end
  if size > self:available() then error({message = "The capture ends in " .. name, truncated = true}) end
  self.offset = self.offset + size
  return self.tvb(self.start + self.offset - size, size)
end

function Reader:pad(size)
  if size == 0 then return end
  local range = self:take("Padding", size)
  if self.tree then self.tree:add(fields.padding, range) end
end

function Reader:align() self:pad(math.min(-self.offset % 4, self.limit - self.offset)) end

function Reader:show(node, range, value)
  local field = fields[node.id]
  if node.kind == "time" then return self.tree:add(field, range, NSTime.new(value, 0)) end
  if other_types[node.kind] == "string" then return self.tree:add(field, range, value) end
  local item = self.tree:add_le(field, range)
  if node.kind == "seconds" then item:append_text(value == FOREVER and " (no limit)" or " s") end
  for _, part in ipairs(node) do item:add_le(fields[part.id], range) end
end

function Reader:field(node, size)
  if size == 0 then return end
  local range, v = self:take(node.name, size), self.values
  local value = range
  if texts[node.kind] then
    value = texts[node.kind](range, v)
  elseif not other_types[node.kind] and size <= 4 then
    value = range:le_uint()
  end
  v[node.id] = value
  for _, part in ipairs(node) do v[part.id] = bits_of(value, part.mask) end
  if self.tree then self:show(node, range, value) end
  if node.constant and value ~= node.constant then return string.format("must be 0x%x", node.constant) end
  if node.kind == "utf16" and range(size - 2, 2):uint() ~= 0 then return "the text lacks its terminating null" end
end

function Reader:header(node, after)
  local outer, start = self.tree, self.offset
  self.tree = outer and outer:add(fields[node.id], self.tvb(self.start + start, math.min(1, self:available())))
  self:walk(node)
  local reason = after and after(self.values, self)
  if outer then self.tree:set_len(self.offset - start) end
  self.tree = outer
  return reason
end

function Reader:walk(nodes, first, last)
  local v = self.values
  for i = first or 1, last or #nodes do
    local node = nodes[i]
    local rule = rules[node.id] or {}
    for _ = 1, rule.times and rule.times(v, self) or 1 do
      if rule.before then rule.before(v, self) end
      local start, reason = self.offset
      if node.kind then
        reason = self:field(node, rule.size and rule.size(v, self) or node.size) or rule.after and rule.after(v, self)
      else
        reason = self:header(node, rule.after)
      end
      if reason then
        self.offset = start
        self:fail(node.name, reason)
      end
    end
  end
end

-- attempt returns nil, or the fault in the packet that stopped read.
local function attempt(read, ...)
  local ok, fault = pcall(read, ...)
  if ok then return nil end
  if type(fault) ~= "table" then error(fault, 0) end
  return fault
end
