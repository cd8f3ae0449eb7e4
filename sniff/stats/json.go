package stats

import (
	"bufio"
	"fmt"
	"io"

	"github.com/msmq/msmq/sniff/show"
)

// WriteJSON writes the result as one line of JSON, a row at a time, since the whole can be tens of megabytes.
func (r Result) WriteJSON(out io.Writer) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, `{"total":%s`, show.AppendJSON(nil, r.Total))
	writeArray(w, "sessions", r.Sessions)
	writeArray(w, "queues", r.Queues)
	fmt.Fprintf(w, `,"connection_count":%d,"session_count":%d}`+"\n", r.Connections, r.Established)
	return w.Flush()
}

func writeArray[T any](w io.Writer, name string, rows []T) {
	fmt.Fprintf(w, ",%q:[", name)
	var text []byte
	for _, row := range rows {
		text = show.AppendJSON(text, row)
		_, _ = w.Write(text) // The caller's Flush reports it.
		text = append(text[:0], ',')
	}
	fmt.Fprint(w, "]")
}
