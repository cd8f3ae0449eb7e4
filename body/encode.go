package body

import (
	"fmt"
	"slices"
	"strings"
)

// Encoding is a way to write a body.
type Encoding struct {
	Name     string // what Encode takes
	BodyType uint32
	Summary  string // a few words for help text
	encode   func(typed []byte) ([]byte, error)
}

var encodings = listEncodings()

func listEncodings() []Encoding {
	asIs := func(typed []byte) ([]byte, error) { return typed, nil }
	list := []Encoding{
		{"raw", TypeNone, "the bytes as they are", asIs},
		{"xml-document", TypeNone, "a ready-made XML document, for a class", encodeXMLDocument},
	}
	for _, root := range xmlRoots {
		list = append(list, Encoding{root.format, TypeNone, root.dotNet + " for XmlMessageFormatter", root.encode})
	}
	for _, kind := range activeXKinds {
		if kind.write != nil {
			name := strings.TrimSuffix("activex-"+kind.name, "-string")
			list = append(list, Encoding{name, kind.bodyType, kind.dotNet + " for ActiveXMessageFormatter", kind.encode})
		}
	}
	return append(list, Encoding{"activex-bytes", TypeBytes, "byte[] for ActiveXMessageFormatter", asIs})
}

// Formats lists all that Encode can write.
func Formats() []Encoding { return slices.Clone(encodings) }

// FormatsHelp is a short account of Formats, for a command's help.
const FormatsHelp = `raw            the bytes as they are
xml            a string for XmlMessageFormatter, .NET's default reader
xml-document   a ready-made XML document, for a class
activex        a string for ActiveXMessageFormatter and COM
xml-KIND, activex-KIND
               one value: bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
               float32, float64, date, guid or bytes; also xml-decimal, activex-currency, activex-ascii`

// formatAliases lets C# programmers use the names that they know.
var formatAliases = map[string]string{
	"int": "int32", "long": "int64", "short": "int16", "uint": "uint32", "ulong": "uint64", "ushort": "uint16",
	"float": "float32", "double": "float64", "boolean": "bool", "datetime": "date",
}

// LookupFormat finds a format by its name, in any letter case.
func LookupFormat(name string) (Encoding, error) {
	wanted := strings.TrimSuffix(strings.ToLower(name), "-string")
	if family, kind, _ := strings.Cut(wanted, "-"); formatAliases[kind] != "" {
		wanted = family + "-" + formatAliases[kind]
	}
	for _, encoding := range encodings {
		if encoding.Name == wanted {
			return encoding, nil
		}
	}
	return Encoding{}, fmt.Errorf("cannot write the format %q; choose from\n%s", name, FormatsHelp)
}

// Encode writes text in one of Formats. The formats raw and *-bytes take any bytes, and the result may share memory with
// text. The others take UTF-8, or UTF-16 after a byte order mark. Strings keep their white space; other values ignore it.
func Encode(format string, text []byte) (bodyType uint32, body []byte, err error) {
	encoding, err := LookupFormat(format)
	if err != nil {
		return 0, nil, err
	}
	if body, err = encoding.encode(text); err != nil {
		return 0, nil, fmt.Errorf("format %s: %w", encoding.Name, err)
	}
	return encoding.BodyType, body, nil
}
