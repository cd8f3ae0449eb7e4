package cli

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// textValue is a flag's value that parses itself.
type textValue struct {
	encoding.TextUnmarshaler
}

func (v textValue) Set(text string) error { return v.UnmarshalText([]byte(text)) }

func (v textValue) Type() string { return "text" }

func (v textValue) String() string {
	if value := reflect.ValueOf(v.TextUnmarshaler).Elem(); !value.IsZero() {
		return fmt.Sprint(value)
	}
	return ""
}

// textVar is FlagSet.TextVar without a zero default in the help.
func textVar(flags *pflag.FlagSet, value encoding.TextUnmarshaler, name, usage string) {
	flags.Var(textValue{value}, name, usage)
}

// byteSize is a number of bytes, written as 1024, 500MB or 1.5GiB.
type byteSize int64

var sizeUnits = []string{"B", "KiB", "MiB", "GiB", "TiB"}

func (s *byteSize) UnmarshalText(text []byte) error {
	digits := strings.TrimRight(strings.ToUpper(string(text)), "KMGTIB ")
	factor, known := map[string]float64{
		"": 1, "B": 1, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40,
		"KIB": 1 << 10, "MIB": 1 << 20, "GIB": 1 << 30, "TIB": 1 << 40,
	}[strings.TrimSpace(strings.ToUpper(string(text))[len(digits):])]
	n, err := strconv.ParseFloat(digits, 64)
	if n *= factor; !known || err != nil || !(n == 0 || n >= 1 && n < math.MaxInt64) {
		return fmt.Errorf("%q is not a size such as 4096, 500MB or 2GiB", text)
	}
	*s = byteSize(n)
	return nil
}

func (s byteSize) String() string {
	n, unit := float64(s), 0
	for ; n >= 1024 && unit < len(sizeUnits)-1; unit++ {
		n /= 1024
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + " " + sizeUnits[unit]
}
