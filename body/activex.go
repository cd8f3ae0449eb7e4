package body

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/msmq/msmq/wire"
)

// activeXKind is a variant type (MS-MQMQ 2.2.12) that a body can hold.
type activeXKind struct {
	bodyType uint32
	name     string
	dotNet   string
	read     func(body []byte) (string, error)
	write    func(typed string) ([]byte, error) // nil if the kind is only read
}

var activeXKinds = []activeXKind{
	{TypeString, "string", "string", readWideString, writeWideString},
	{8, "string", "", readWideString, nil},
	{30, "ascii", "char[]", readASCII, writeASCII},
	{11, "bool", "bool", readActiveXBool, writeActiveXBool},
	signedKind(16, 1, "sbyte"), signedKind(2, 2, "short"), signedKind(3, 4, "int"), signedKind(20, 8, "long"),
	unsignedKind(17, 1, "byte"), unsignedKind(18, 2, "ushort"), unsignedKind(19, 4, "uint"), unsignedKind(21, 8, "ulong"),
	{4, "float32", "float", numberReader(4, formatFloatBits), numberWriter(4, floatParser(32), float32Bits)},
	{5, "float64", "double", numberReader(8, formatFloatBits), numberWriter(8, floatParser(64), math.Float64bits)},
	{6, "currency", "decimal", numberReader(8, formatCurrency), numberWriter(8, parseCurrency, signedBits)},
	{7, "date", "DateTime", readActiveXDate, numberWriter(8, parseTime, func(t typedTime) uint64 { return ticksOf(t.Time) })},
	{72, "guid", "Guid", readActiveXGUID, writeActiveXGUID},
}

func activeXKindOf(bodyType uint32) (*activeXKind, bool) {
	for i := range activeXKinds {
		if activeXKinds[i].bodyType == bodyType {
			return &activeXKinds[i], true
		}
	}
	return nil, false
}

func (kind activeXKind) encode(typed []byte) ([]byte, error) {
	text, err := utf8Text(typed)
	if err != nil {
		return nil, err
	}
	return kind.write(text)
}

func signedKind(bodyType uint32, size int, dotNet string) activeXKind {
	return activeXKind{bodyType, fmt.Sprint("int", 8*size), dotNet,
		numberReader(size, formatSigned), numberWriter(size, intParser(8*size), signedBits)}
}

func unsignedKind(bodyType uint32, size int, dotNet string) activeXKind {
	return activeXKind{bodyType, fmt.Sprint("uint", 8*size), dotNet,
		numberReader(size, formatUnsigned), numberWriter(size, uintParser(8*size), func(n uint64) uint64 { return n })}
}

func signedBits(n int64) uint64    { return uint64(n) }
func float32Bits(f float64) uint64 { return uint64(math.Float32bits(float32(f))) }

func checkSize(body []byte, size int) error {
	if len(body) != size {
		return fmt.Errorf("its size is %d, not %d", len(body), size)
	}
	return nil
}

func numberReader(size int, format func(uint64, int) string) func([]byte) (string, error) {
	return func(body []byte) (string, error) {
		if err := checkSize(body, size); err != nil {
			return "", err
		}
		return format(littleEndian(body), size), nil
	}
}

func numberWriter[T any](size int, parse func(string) (T, error), bits func(T) uint64) func(string) ([]byte, error) {
	return func(typed string) ([]byte, error) {
		value, err := parse(strings.TrimSpace(typed))
		if err != nil {
			return nil, err
		}
		return binary.LittleEndian.AppendUint64(nil, bits(value))[:size], nil
	}
}

func readWideString(body []byte) (string, error) {
	switch {
	case isNRBF(body) || isWCF(body) || isASCIIProse(body):
		return "", errOtherFormat
	case len(body)%2 != 0:
		return "", fmt.Errorf("UTF-16 cannot have the odd size %d", len(body))
	}
	// Programs in C often send the terminator.
	return strings.TrimSuffix(decodeUTF16(body), "\x00"), nil
}

func writeWideString(typed string) ([]byte, error) { return wire.AppendUTF16(nil, typed), nil }

// readASCII shows a byte of the sender's unknown code page as U+FFFD.
func readASCII(body []byte) (string, error) {
	if isNRBF(body) || isWCF(body) || isUTF16(body) {
		return "", errOtherFormat
	}
	return validUTF8(strings.TrimSuffix(string(body), "\x00")), nil
}

func writeASCII(typed string) ([]byte, error) {
	for _, r := range typed {
		if r >= utf8.RuneSelf {
			return nil, fmt.Errorf("%q is not ASCII; the format activex takes any text", r)
		}
	}
	return []byte(typed), nil
}

// readActiveXBool takes .NET's one byte and COM's two.
func readActiveXBool(body []byte) (string, error) {
	if len(body) == 2 {
		return numberReader(2, formatBool)(body)
	}
	return numberReader(1, formatBool)(body)
}

var writeActiveXBool = numberWriter(1, parseBool, func(value bool) uint64 {
	if value {
		return 0xFF
	}
	return 0
})

// A currency is a count of ten-thousandths.
const currencyScale = 4

func formatCurrency(bits uint64, _ int) string {
	return trimFraction(formatDecimal(big.NewInt(int64(bits)), currencyScale))
}

func trimFraction(decimal string) string {
	if !strings.Contains(decimal, ".") {
		return decimal
	}
	return strings.TrimSuffix(strings.TrimRight(decimal, "0"), ".")
}

func parseCurrency(typed string) (int64, error) {
	units, scale, err := parseDecimal(typed)
	if err == nil {
		scaled := new(big.Rat).SetFrac(units.Mul(units, powerOfTen(currencyScale)), powerOfTen(scale))
		if scaled.IsInt() && scaled.Num().IsInt64() {
			return scaled.Num().Int64(), nil
		}
	}
	return 0, notA(typed, "an amount such as 1234.50, with at most 4 decimals and within ±922337203685477.5807")
}

// readActiveXDate takes .NET's ticks and COM's OLE date, a float of days since 30 December 1899. They cannot
// be confused: read as a float, every valid count of ticks is below 1e-97.
func readActiveXDate(body []byte) (string, error) {
	if err := checkSize(body, 8); err != nil {
		return "", err
	}
	bits := littleEndian(body)
	if bits < endOfTicks {
		return formatTicks(bits), nil
	}
	date := math.Float64frombits(bits)
	if math.IsNaN(date) || date <= -693594 || date >= 2958466 {
		return "", errors.New("the date is outside the years 1 to 9999")
	}
	// The fraction is the time of day, whatever the sign.
	days, fraction := math.Modf(date)
	clock := time.Duration(math.Abs(fraction) * float64(24*time.Hour)).Round(time.Millisecond)
	return time.Date(1899, 12, 30+int(days), 0, 0, 0, 0, time.UTC).Add(clock).Format(timeLayout), nil
}

func readActiveXGUID(body []byte) (string, error) {
	if err := checkSize(body, len(wire.GUID{})); err != nil {
		return "", err
	}
	return wire.GUID(body).String(), nil
}

func writeActiveXGUID(typed string) ([]byte, error) {
	id, err := wire.ParseGUID(strings.TrimSpace(typed))
	return id[:], err
}
