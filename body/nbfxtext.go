package body

import (
	"encoding/base64"
	"math/big"
)

// Text records of MC-NBFX 2.2.3. Chars, Bytes and UnicodeChars each come with a length of 1, 2 and 4 bytes.
const (
	nbfxDecimal       = 0x94
	nbfxChars8        = 0x98
	nbfxBytes8        = 0x9E
	nbfxStartList     = 0xA4
	nbfxEndList       = 0xA6
	nbfxDictionary    = 0xAA
	nbfxUniqueID      = 0xAC
	nbfxUUID          = 0xB0
	nbfxUnicodeChars8 = 0xB6
	nbfxQName         = 0xBC
)

var nbfxConstants = map[byte]string{0x80: "0", 0x82: "1", 0x84: "false", 0x86: "true", 0xA8: ""}

var nbfxFixedValues = map[byte]fixedValue{
	0x88: {1, formatSigned}, 0x8A: {2, formatSigned}, 0x8C: {4, formatSigned}, 0x8E: {8, formatSigned},
	0x90: {4, formatFloatBits}, 0x92: {8, formatFloatBits},
	0x96: {8, formatDateTime}, 0xAE: {8, formatTimeSpan},
	0xB2: {8, formatUnsigned}, 0xB4: {1, formatBool},
}

// content writes a text record, or a list of them.
func (d *nbfxDecoder) content(record byte, inAttribute bool) {
	if record != nbfxStartList {
		d.out.write(escapeXML(d.value(record), inAttribute))
		return
	}
	for separator := ""; d.ok(); separator = " " {
		if record = d.Uint8("RecordType"); record == nbfxEndList {
			return
		}
		d.out.write(separator, escapeXML(d.value(record), inAttribute))
	}
}

func (d *nbfxDecoder) value(record byte) string {
	if text, ok := nbfxConstants[record]; ok {
		return text
	}
	if value, ok := nbfxFixedValues[record]; ok {
		return d.fixed(value)
	}
	sized := func(first byte) []byte { return d.take("Bytes", d.count("Length", 1<<((record-first)/2))) }
	switch record {
	case nbfxChars8, nbfxChars8 + 2, nbfxChars8 + 4:
		return string(sized(nbfxChars8))
	case nbfxBytes8, nbfxBytes8 + 2, nbfxBytes8 + 4:
		return base64.StdEncoding.EncodeToString(sized(nbfxBytes8))
	case nbfxUnicodeChars8, nbfxUnicodeChars8 + 2, nbfxUnicodeChars8 + 4:
		// 2.2.3.29 gives the last a MultiByteInt31 length, but the example in section 3 has four bytes, as .NET reads it.
		return decodeUTF16(sized(nbfxUnicodeChars8))
	case nbfxDecimal:
		return d.decimal()
	case nbfxDictionary:
		return d.textOrEntry(true)
	case nbfxUniqueID:
		return "urn:uuid:" + d.GUID("UniqueId").String()
	case nbfxUUID:
		return d.GUID("Uuid").String()
	case nbfxQName:
		letter := d.Uint8("Prefix")
		if letter >= 26 {
			d.failf("Prefix", "%d is not a letter", letter)
		}
		return letterPrefix(letter) + d.textOrEntry(true)
	}
	d.failf("RecordType", "record 0x%02X is not text that may stand here", record)
	return ""
}

// decimal reads a DECIMAL (MS-OAUT 2.2.26).
func (d *nbfxDecoder) decimal() string {
	d.take("wReserved", 2)
	scale, sign := int(d.Uint8("scale")), d.Uint8("sign")
	if scale > 28 {
		d.failf("scale", "%d is above 28", scale)
	}
	units := new(big.Int).SetUint64(d.number("Hi32", 4))
	units.Lsh(units, 64).Or(units, new(big.Int).SetUint64(d.number("Lo64", 8)))
	if sign != 0 {
		units.Neg(units)
	}
	return formatDecimal(units, scale)
}
