// Package wire holds the primitives of MSMQ's binary formats: a little-endian cursor that names each field
// it reads, GUIDs, UTF-16 text, security identifiers and alignment.
//
// A [Reader] copies nothing: the slices that it returns alias its input. One Reader serves one goroutine.
package wire
