// Package fuzz builds MS-MQQB traffic for tests, ours and other people's. Its test files hold the fuzz targets
// of this module's parsers.
//
// Random bytes seldom get past a packet's signature and length checks. So a [Generator] builds valid packets
// and whole conversations from a seed, and [Alterations] then damages a packet one field at a time, finding the
// fields through the decoder's own observer. Nothing here touches the network.
//
// The targets' seeds run in go test. To search further with one target:
//
//	go test ./fuzz -run '^$' -fuzz '^FuzzPacket$' -fuzztime 1m
package fuzz
