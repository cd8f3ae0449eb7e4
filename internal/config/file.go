// Package config fills a command's flags from environment variables and a YAML file, so that each flag is also a
// variable and a key. Every error names its place.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// MaxSize bounds a file.
const MaxSize = 16 << 20

const backslashHint = `inside "double quotes" a backslash starts an escape, so use 'single quotes' or none`

var pastedSpace = regexp.MustCompile(`(?m)^ *(-|(- +)?[\w-]+:)? *\x{a0}`)

// Node is a value in a file. The zero Node is an empty file.
type Node struct {
	file string
	yaml *yaml.Node
}

// Read reads a file in UTF-8 or UTF-16.
func Read(path string) (Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return Node{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return Node{}, err
	}
	return Parse(path, text)
}

// Parse is Read for a file's content.
func Parse(path string, text []byte) (Node, error) {
	if len(text) > MaxSize {
		return Node{}, fmt.Errorf("%s is over the limit of %d MiB", path, MaxSize>>20)
	}
	// YAML takes it for a letter, and would blame another line or join it to a name.
	if i := pastedSpace.FindIndex(text); i != nil {
		return Node{}, fmt.Errorf("%s:%d: a no-break space, as from a web page, stands for a plain one", path, 1+bytes.Count(text[:i[1]], []byte("\n")))
	}
	var root Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return Node{}, syntaxError(path, err)
		}
		next := Node{file: path}.at(document.Content[0])
		if next.empty() {
			continue
		}
		if !root.empty() {
			return Node{}, next.Errorf("a second document begins here; remove the --- before it")
		}
		if err := next.checkEscapes(); err != nil {
			return Node{}, err
		}
		root = next
	}
}

func syntaxError(path string, err error) error {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	text := cause.Message
	switch {
	case strings.Contains(text, "escape") || strings.Contains(text, "hexadecimal"):
		text += "; " + backslashHint
	case strings.Contains(text, "cannot start any token") || strings.Contains(text, "tab character"):
		text += "; indent with spaces, not tabs, and quote a value that starts with @, % or `"
	case cause.Stage == yaml.ReaderStage:
		return fmt.Errorf("%s: %s; save the file as UTF-8, or as UTF-16 with a byte order mark", path, text)
	case cause.ContextMsg != "" && cause.ContextMark.Line != cause.Mark.Line:
		text += fmt.Sprintf(", %s from line %d", cause.ContextMsg, cause.ContextMark.Line)
	}
	return fmt.Errorf("%s:%d: %s", path, cause.Mark.Line, text)
}

// checkEscapes refuses "private$\new" and "C:\temp", which YAML reads with a line break and a tab.
func (n Node) checkEscapes() error {
	if n.yaml.Style&yaml.DoubleQuotedStyle != 0 && strings.ContainsFunc(n.yaml.Value, func(r rune) bool {
		return unicode.IsControl(r) || strings.ContainsRune("\u00a0\u2028\u2029", r)
	}) {
		return n.Errorf("%q holds a control character; %s", n.yaml.Value, backslashHint)
	}
	for _, child := range n.yaml.Content {
		if err := (Node{n.file, child}).checkEscapes(); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) at(child *yaml.Node) Node {
	if child.Kind == yaml.AliasNode {
		child = child.Alias
	}
	return Node{n.file, child}
}

func (n Node) empty() bool { return n.yaml == nil || n.yaml.ShortTag() == "!!null" }

// Place is FILE:LINE.
func (n Node) Place() string { return fmt.Sprintf("%s:%d", n.file, n.yaml.Line) }

// Errorf returns an error that names the node's place.
func (n Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", n.Place(), fmt.Errorf(format, args...))
}

// Text returns a single value as it was typed, and false for a list, a mapping or no value.
func (n Node) Text() (string, bool) {
	if n.empty() || n.yaml.Kind != yaml.ScalarNode {
		return "", false
	}
	return n.yaml.Value, true
}

// Items returns the items of a list. Any other value counts as a list of one.
func (n Node) Items() (items []Node) {
	if n.empty() {
		return nil
	}
	if n.yaml.Kind != yaml.SequenceNode {
		return []Node{n}
	}
	for _, child := range n.yaml.Content {
		items = append(items, n.at(child))
	}
	return items
}

// pairs visits the keys and values of a mapping.
func (n Node) pairs(visit func(key, value Node) error) error {
	if n.empty() {
		return nil
	}
	if n.yaml.Kind != yaml.MappingNode {
		return n.Errorf("expected lines of KEY: VALUE, with a space after the colon")
	}
	for i := 0; i < len(n.yaml.Content); i += 2 {
		if err := visit(n.at(n.yaml.Content[i]), n.at(n.yaml.Content[i+1])); err != nil {
			return err
		}
	}
	return nil
}

// path takes a relative path as starting from the file's folder.
func (n Node) path(text string) string {
	if text == "" || filepath.IsAbs(text) {
		return text
	}
	return filepath.Join(filepath.Dir(n.file), text)
}
