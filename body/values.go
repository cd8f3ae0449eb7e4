package body

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/wire"
)

// This file turns .NET's simple values into text and back.

func notA(typed, wanted string) error { return fmt.Errorf("%.60q is not %s", typed, wanted) }

func validUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func decodeUTF16(b []byte) string { return validUTF8(wire.UTF16(b).String()) }

func parseBool(typed string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(typed))
	if err != nil {
		return false, notA(typed, "true or false")
	}
	return value, nil
}

func intParser(bits int) func(string) (int64, error) {
	return func(typed string) (int64, error) {
		n, err := strconv.ParseInt(typed, 10, bits)
		if err != nil {
			lowest := int64(-1) << (bits - 1)
			return 0, notA(typed, fmt.Sprintf("a whole number from %d to %d", lowest, ^lowest))
		}
		return n, nil
	}
}

func uintParser(bits int) func(string) (uint64, error) {
	return func(typed string) (uint64, error) {
		n, err := strconv.ParseUint(strings.TrimPrefix(typed, "+"), 10, bits)
		if err != nil {
			return 0, notA(typed, fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-bits)))
		}
		return n, nil
	}
}

func floatParser(bits int) func(string) (float64, error) {
	return func(typed string) (float64, error) {
		f, err := strconv.ParseFloat(typed, bits)
		if err != nil {
			return 0, notA(typed, fmt.Sprintf("a %d-bit number such as 1234.5", bits))
		}
		return f, nil
	}
}

// formatFloat spells a number as XML Schema does.
func formatFloat(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "INF"
	case math.IsInf(f, -1):
		return "-INF"
	case size >= 1e15 || size != 0 && size < 1e-5:
		return strconv.FormatFloat(f, 'E', -1, bits)
	}
	return strconv.FormatFloat(f, 'f', -1, bits)
}

// formatFloatBits spells the IEEE 754 number of size bytes that is in bits.
func formatFloatBits(bits uint64, size int) string {
	if size == 4 {
		return formatFloat(float64(math.Float32frombits(uint32(bits))), 32)
	}
	return formatFloat(math.Float64frombits(bits), 64)
}

// formatSigned spells the two's complement number of size bytes that is in bits.
func formatSigned(bits uint64, size int) string {
	unused := 64 - 8*size
	return strconv.FormatInt(int64(bits<<unused)>>unused, 10)
}

func formatUnsigned(bits uint64, _ int) string { return strconv.FormatUint(bits, 10) }

func formatBool(bits uint64, _ int) string { return strconv.FormatBool(bits != 0) }

func littleEndian(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

var decimalSyntax = regexp.MustCompile(`^([-+]?\d{0,29})(?:\.(\d{1,28}))?$`)

// parseDecimal reads a System.Decimal, which is units / 10^scale with 96 bits of units.
func parseDecimal(typed string) (units *big.Int, scale int, err error) {
	if parts := decimalSyntax.FindStringSubmatch(typed); parts != nil {
		if units, ok := new(big.Int).SetString(parts[1]+parts[2], 10); ok && units.BitLen() <= 96 {
			return units, len(parts[2]), nil
		}
	}
	return nil, 0, notA(typed, "a decimal of up to 28 digits, such as 1234.50")
}

func formatDecimal(units *big.Int, scale int) string {
	return new(big.Rat).SetFrac(units, powerOfTen(scale)).FloatString(scale)
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// A DateTime counts ticks of 100 ns from the year 1 to the year 9999.
const (
	ticksPerSecond = 10_000_000
	endOfTicks     = 3155378976000000000
	unixOfYearOne  = -62135596800
	timeLayout     = "2006-01-02T15:04:05.9999999"
)

type typedTime struct {
	time.Time
	hasZone bool
}

func parseTime(typed string) (typedTime, error) {
	for _, layout := range []string{time.RFC3339, timeLayout, time.DateOnly} {
		t, err := time.Parse(layout, strings.Replace(strings.ToUpper(typed), " ", "T", 1))
		if year := t.UTC().Year(); err == nil && t.Year() >= 1 && year >= 1 && year <= 9999 {
			return typedTime{t, layout == time.RFC3339}, nil
		}
	}
	return typedTime{}, notA(typed, "a date such as 2026-03-31, 2026-03-31T14:30:00 or 2026-03-31T14:30:00Z")
}

func ticksOf(t time.Time) uint64 {
	return uint64(t.Unix()-unixOfYearOne)*ticksPerSecond + uint64(t.Nanosecond()/100)
}

func formatTicks(ticks uint64) string {
	return time.Unix(int64(ticks/ticksPerSecond)+unixOfYearOne, int64(ticks%ticksPerSecond)*100).UTC().Format(timeLayout)
}

// formatDateTime spells 62 bits of ticks and 2 bits of kind (MS-NRBF 2.1.1.5). Kind 1 is UTC. The others get no
// zone, since the sender's is not on the wire.
func formatDateTime(bits uint64, _ int) string {
	text := formatTicks(bits << 2 >> 2)
	if bits>>62 == 1 {
		text += "Z"
	}
	return text
}

// formatTimeSpan spells signed ticks as an XML Schema duration.
func formatTimeSpan(ticks uint64, _ int) string {
	text := "P"
	if int64(ticks) < 0 {
		text, ticks = "-P", -ticks
	}
	seconds, fraction := ticks/ticksPerSecond, ticks%ticksPerSecond
	part := func(n uint64, unit string) string {
		if n == 0 {
			return ""
		}
		return strconv.FormatUint(n, 10) + unit
	}
	clock := part(seconds/3600%24, "H") + part(seconds/60%60, "M")
	if seconds%60 != 0 || fraction != 0 || ticks == 0 {
		clock += strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%07d", seconds%60, fraction), "0"), ".") + "S"
	}
	if clock != "" {
		clock = "T" + clock
	}
	return text + part(seconds/86400, "D") + clock
}
