package srmp

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const sample = `<se:Envelope xmlns:se="http://schemas.xmlsoap.org/soap/envelope/" xmlns="http://schemas.xmlsoap.org/srmp/"><se:Header>` +
	`<path xmlns="http://schemas.xmlsoap.org/rp/" se:mustUnderstand="1"><action>MSMQ:order</action><to>http://depot/msmq/private$/orders</to>` +
	`<id>uuid:7@5a0b7c1e-3d42-4f60-9b18-c2e4a6d80f13</id></path><properties se:mustUnderstand="1"><expiresAt>20380119T031407</expiresAt>` +
	`<sentAt>20250304T093000</sentAt></properties><Msmq xmlns="msmq.namespace.xml"><Class>0</Class><Priority>3</Priority>` +
	`<Correlation>AAAAAAAAAAAAAAAAAAAAAAAAAAA=</Correlation><App>0</App><BodyType>0</BodyType><HashAlgorithm>32772</HashAlgorithm>` +
	`<SourceQmGuid>5a0b7c1e-3d42-4f60-9b18-c2e4a6d80f13</SourceQmGuid><TTrq>20380119T031407</TTrq></Msmq></se:Header><se:Body></se:Body></se:Envelope>`

// scanByLibrary is scan on encoding/xml, without mustUnderstand.
func scanByLibrary(document string, elements []element) ([]element, error) {
	d, open := xml.NewDecoder(strings.NewReader(document)), []int{}
	for elements = elements[:0]; ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return elements, nil
		} else if err != nil {
			return nil, err
		}
		switch last := len(open) - 1; token := token.(type) {
		case xml.StartElement:
			open, elements = append(open, len(elements)), append(elements, element{space: token.Name.Space, name: token.Name.Local})
		case xml.CharData:
			if last >= 0 {
				elements[open[last]].text += string(token)
			}
		case xml.EndElement:
			e := &elements[open[last]]
			if e.end = len(elements); e.end > open[last]+1 {
				e.text = ""
			}
			open = open[:last]
		}
	}
}

func FuzzScanAgreesWithTheLibrary(f *testing.F) {
	f.Add(sample)
	f.Add("<?xml version='1.0'?><!-- c --><a xmlns:p = 'u&amp;'>\r\n<p:b>x&#x41;&#66;\r\n<![CDATA[<&\r]]><!---->y&lt;<?pi?></p:b ><c/></a>\n")
	f.Fuzz(func(t *testing.T, document string) {
		got, err := scan(document, nil)
		want, libraryErr := scanByLibrary(document, nil)
		if err != nil || libraryErr != nil || strings.Contains(document, ":xml") || strings.Contains(document, "<xml") { // reserved names
			return
		}
		for i := range got {
			got[i].mustUnderstand = false
		}
		require.Equal(t, want, got)
	})
}

func BenchmarkScan(b *testing.B) {
	for name, read := range map[string]func(string, []element) ([]element, error){"ours": scan, "library": scanByLibrary} {
		b.Run(name, func(b *testing.B) {
			elements := make([]element, 32)
			for b.Loop() {
				if _, err := read(sample, elements); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
