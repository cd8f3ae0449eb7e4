package body

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// xmlAttributeValue also takes the character after the closing quote.
var xmlAttributeValue = regexp.MustCompile(`(?s)("[^"]*"|'[^']*')(.)`)

// checkStrictXML finds the faults that .NET's reader refuses and encoding/xml lets pass, in a document that
// scanXML took. Only writing needs it: such a document can still be shown.
func checkStrictXML(document string) error {
	decoder := newXMLDecoder(document)
	scopes := []map[string]string{{"xml": "xml", "xmlns": "xmlns"}} // from prefix to namespace, for each open element
	for {
		start := decoder.InputOffset()
		line, _ := decoder.InputPos()
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		switch token := token.(type) {
		case xml.ProcInst:
			if start > 0 && strings.EqualFold(token.Target, "xml") {
				err = errors.New("an XML declaration must come first")
			}
		case xml.StartElement:
			scopes = append(scopes, declaredPrefixes(token))
			err = cmp.Or(checkXMLNames(token, scopes), checkXMLValues(document[start:decoder.InputOffset()]))
		case xml.EndElement:
			scopes = scopes[:len(scopes)-1]
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func declaredPrefixes(e xml.StartElement) map[string]string {
	scope := map[string]string{}
	for _, a := range e.Attr {
		if a.Name.Space == "xmlns" {
			scope[a.Name.Local] = a.Value
		}
	}
	return scope
}

func resolvePrefix(name xml.Name, scopes []map[string]string) (xml.Name, error) {
	if name.Space == "" {
		return name, nil
	}
	for _, scope := range slices.Backward(scopes) {
		if space := scope[name.Space]; space != "" {
			return xml.Name{Space: space, Local: name.Local}, nil
		}
	}
	return name, fmt.Errorf("the prefix %.40q is not declared", name.Space)
}

func checkXMLNames(e xml.StartElement, scopes []map[string]string) error {
	seen := map[xml.Name]bool{}
	for _, a := range e.Attr {
		name, err := resolvePrefix(a.Name, scopes)
		if err != nil {
			return err
		} else if seen[name] {
			return fmt.Errorf("the attribute %.40q occurs twice", name.Local)
		}
		seen[name] = true
	}
	_, err := resolvePrefix(e.Name, scopes)
	return err
}

func checkXMLValues(tag string) error {
	for _, match := range xmlAttributeValue.FindAllStringSubmatch(tag, -1) {
		if _, err := unescapeXML(match[1]); err != nil {
			return err
		} else if !strings.Contains(xmlSpace+"/>", match[2]) {
			return errors.New("there is no space between two attributes")
		}
	}
	return nil
}
