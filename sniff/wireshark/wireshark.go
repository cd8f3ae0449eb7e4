// Package wireshark writes a Lua dissector that teaches Wireshark MSMQ.
//
// Field names, order, sizes, flag bits, value names and constants are learned by watching package packet decode
// specimen packets. What an observer cannot see, which is when a field is present and where its length comes from,
// is in rules.lua.
package wireshark

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// The parts of the script, in order. Each may use the locals of those before it.
var (
	//go:embed rules.lua
	rulesLua string
	//go:embed fields.lua
	fieldsLua string
	//go:embed summary.lua
	summaryLua string
	//go:embed dissector.lua
	dissectorLua string
)

const heading = `-- MSMQ dissector for Wireshark, written by "mqsniff wireshark". MIT licence.
-- Save it as msmq.lua in the folder under Help > About Wireshark > Folders > Personal Lua Plugins,
-- or run: tshark -X lua_script:msmq.lua -r FILE

`

// Write writes the dissector, which is one file that needs no other.
func Write(w io.Writer) error {
	layouts, err := learnLayouts()
	if err != nil {
		return fmt.Errorf("learning the packet layouts: %w", err)
	}
	script := bytes.NewBufferString(heading)
	fmt.Fprintf(script, "local TCP_PORT, PING_PORT = %d, %d\n", packet.Port, packet.PingPort)
	fmt.Fprintf(script, "local BASE_SIZE, SESSION_SIZE = %d, %d\n", packet.BaseHeaderSize, packet.SessionHeaderSize)
	fmt.Fprintf(script, "local MAX_SIZE, MAX_LABEL, FOREVER = %d, %d, %#x\n", packet.MaxSize, packet.MaxLabel, uint32(packet.Forever))
	fmt.Fprintf(script, "local ORDER_QUEUE, ORDER_QUEUE_NUMBER, ORDER_ACK = %q, %d, %d\n\n",
		packet.OrderQueueName, packet.OrderQueueNumber, packet.ClassOrderAck)
	script.WriteString("local layouts = {\n")
	for _, name := range slices.Sorted(maps.Keys(layouts)) {
		fmt.Fprintf(script, "  %s = {\n", name)
		writeNodes(script, layouts[name].children, "    ")
		script.WriteString("  },\n")
	}
	script.WriteString("}\n\n" + strings.Join([]string{rulesLua, fieldsLua, summaryLua, dissectorLua}, "\n"))
	_, err = script.WriteTo(w)
	return err
}

// writeNodes prints Lua tables. All names are ASCII, which Go and Lua quote alike.
func writeNodes(script *bytes.Buffer, nodes []*node, indent string) {
	for _, n := range nodes {
		fmt.Fprintf(script, "%s{id = %q, name = %q", indent, n.id, n.name)
		if n.isHeader {
			script.WriteString(",\n")
			writeNodes(script, n.children, indent+"  ")
			script.WriteString(indent + "},\n")
			continue
		}
		fmt.Fprintf(script, ", kind = %q", n.format.Kind)
		if kind := n.format.Kind; kind != wire.KindBytes && kind != wire.KindUTF16 && kind != wire.KindSID {
			fmt.Fprintf(script, ", size = %d", n.size)
		}
		if n.isConstant {
			fmt.Fprintf(script, ", constant = %#x", n.value)
		}
		writeNames(script, n.format.Names)
		for _, part := range n.format.Bits {
			fmt.Fprintf(script, ",\n%s  {id = %q, name = %q, mask = %#x", indent, bitsID(n.id, part), part.Name+" ("+part.Meaning+")", part.Mask)
			writeNames(script, part.Names)
			script.WriteString("}")
		}
		script.WriteString("},\n")
	}
}

func writeNames(script *bytes.Buffer, names map[uint64]string) {
	if len(names) == 0 {
		return
	}
	var entries []string
	for _, value := range slices.Sorted(maps.Keys(names)) {
		entries = append(entries, fmt.Sprintf("[%#x] = %q", value, names[value]))
	}
	script.WriteString(", names = {" + strings.Join(entries, ", ") + "}")
}
