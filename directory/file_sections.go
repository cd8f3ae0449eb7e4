package directory

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize bounds a directory file.
const MaxFileSize = 64 << 20

// setting is a line: "[key value]" opens a section, and "key = value" belongs to one.
type setting struct {
	line       int
	key, value string
}

func (s setting) fail(err error) error { return fmt.Errorf("line %d: %w", s.line, err) }

type section struct {
	setting
	settings []setting
}

func readSections(r io.Reader) (sections []section, _ error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", MaxFileSize>>20)
	}
	var s setting
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		s.line++
		line, commented := cutComment(strings.TrimSpace(line))
		key, value, isSetting := strings.Cut(line, "=")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case strings.ContainsRune(line, utf8.RuneError) || strings.ContainsRune(line, 0):
			return nil, s.fail(errors.New("this is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte order mark"))
		case line[0] == '[' && strings.HasSuffix(line, "]"):
			inner := strings.TrimSpace(line[1 : len(line)-1])
			end := strings.IndexAny(inner+" ", " \t\u00a0")
			s.key, s.value = strings.ToLower(inner[:end]), unquote(inner[end:])
			sections = append(sections, section{setting: s})
		case !isSetting || len(sections) == 0 || line[0] == '[':
			return nil, s.fail(fmt.Errorf(`%.60q is neither a heading such as [queue HOST\NAME], nor KEY = VALUE under one, nor a # comment`, line))
		default:
			s.key, s.value = strings.ToLower(strings.TrimSpace(key)), unquote(value)
			if commented && s.key == string(Label) && s.value == strings.TrimSpace(value) {
				return nil, s.fail(errors.New("put the label in double quotes, to show where it ends and a comment begins"))
			}
			last := &sections[len(sections)-1]
			last.settings = append(last.settings, s)
		}
	}
	return sections, nil
}

// trailingComment begins with # or ; between white space, outside quotes and a heading's brackets.
var trailingComment = regexp.MustCompile(`^((?:\[.*?\])?(?:"[^"]*"|[^"])*?)\s+[#;](?:\s|$)`)

func cutComment(line string) (rest string, found bool) {
	if strings.ContainsAny(line, "#;") {
		if match := trailingComment.FindStringSubmatch(line); match != nil {
			return match[1], true
		}
	}
	return line, false
}

// unquote drops white space and one pair of double quotes. There are no escapes: names are full of backslashes.
func unquote(text string) string {
	if text = strings.TrimSpace(text); len(text) >= 2 && text[0] == '"' && strings.IndexByte(text[1:], '"') == len(text)-2 {
		return text[1 : len(text)-1]
	}
	return text
}
