package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"
)

// Sections read the keys that are no flags. A section that lists things can Fill a FlagSet from each of Node.Items.
type Sections map[string]func(Node) error

// List marks a flag's value that is no pflag.SliceValue, but gathers what each Set gives it.
type List interface{ Reset() }

// Origins records where the values of each flag came from, other than the command line.
type Origins map[string][]origin

type origin struct{ place, text string }

// Variable is the name of a flag's environment variable.
func Variable(flag string) string {
	return "MSMQ_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// FromVariables sets each unchanged flag whose variable is not empty. Lists are joined by commas.
func FromVariables(flags *pflag.FlagSet, getenv func(string) string) (origins Origins, err error) {
	origins = Origins{}
	flags.VisitAll(func(flag *pflag.Flag) {
		place, text := "$"+Variable(flag.Name), strings.TrimSpace(getenv(Variable(flag.Name)))
		if flag.Changed || text == "" || err != nil {
			return
		}
		origins[flag.Name] = []origin{{place, text}}
		for _, word := range words(flag, text) {
			if cause := set(flag, word); cause != nil {
				err = fmt.Errorf("%s: %w", place, cause)
			}
		}
	})
	return origins, err
}

// Fill sets each unchanged flag that the mapping has a key for, and hands the other keys to their sections.
// A key is a flag's name, in any letter case and with _ or -. That of a list may be plural.
// A value whose usage names a `file` or `directory` is relative to the file's folder.
func (n Node) Fill(flags *pflag.FlagSet, sections Sections) (Origins, error) {
	origins, seen := Origins{}, map[string]Node{}
	return origins, n.pairs(func(key, value Node) (err error) {
		name := strings.ReplaceAll(strings.ToLower(key.yaml.Value), "_", "-")
		section, flag := sections[name], lookup(flags, name)
		if section == nil && flag == nil {
			return key.Errorf("unknown key %q; the keys here are %s", key.yaml.Value, keys(flags, sections))
		}
		if section == nil {
			name = flag.Name
		}
		if first, repeated := seen[name]; repeated {
			return key.Errorf("%s is already set on line %d", key.yaml.Value, first.yaml.Line)
		}
		if seen[name] = key; section != nil {
			return section(value)
		}
		if !flag.Changed {
			origins[name], err = fillFlag(flag, key, value)
		}
		return err
	})
}

func lookup(flags *pflag.FlagSet, key string) *pflag.Flag {
	for _, plural := range []string{"", "s", "es"} {
		if flag := flags.Lookup(strings.TrimSuffix(key, plural)); flag != nil && (plural == "" || repeats(flag)) {
			return flag
		}
	}
	return nil
}

func keys(flags *pflag.FlagSet, sections Sections) string {
	names := slices.Collect(maps.Keys(sections))
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func isMap(flag *pflag.Flag) bool { return strings.HasPrefix(flag.Value.Type(), "stringTo") }

func repeats(flag *pflag.Flag) bool {
	switch flag.Value.(type) {
	case pflag.SliceValue, List:
		return true
	}
	return isMap(flag)
}

var comma = regexp.MustCompile(`\s*,\s*`)

// words splits a list that is written as one text.
func words(flag *pflag.Flag, text string) []string {
	if !repeats(flag) {
		return []string{text}
	}
	return comma.Split(text, -1)
}

func fillFlag(flag *pflag.Flag, key, value Node) ([]origin, error) {
	given, err := values(flag, key, value)
	if err != nil {
		return nil, err
	}
	switch list := flag.Value.(type) {
	case pflag.SliceValue:
		err = list.Replace(nil)
	case List:
		list.Reset()
	}
	for _, o := range given {
		if cause := set(flag, o.text); cause != nil {
			return nil, fmt.Errorf("%s: %s: %w", o.place, key.yaml.Value, cause)
		}
	}
	return append(given, origin{place: key.Place()}), err
}

// values returns what to Set, in order.
func values(flag *pflag.Flag, key, value Node) (given []origin, _ error) {
	add := func(prefix string, item Node) error {
		text, ok := item.Text()
		if !ok {
			return item.Errorf("%s takes plain values; put one that has a colon and a space, or brackets, in 'single quotes'", key.yaml.Value)
		}
		texts := []string{text}
		if item == value {
			texts = words(flag, text)
		}
		for _, text := range texts {
			if kind, _ := pflag.UnquoteUsage(flag); strings.EqualFold(kind, "file") || kind == "directory" {
				text = item.path(text)
			}
			given = append(given, origin{item.Place(), prefix + text})
		}
		return nil
	}
	switch {
	case value.empty():
		return nil, key.Errorf("%s has no value", key.yaml.Value)
	case value.yaml.Kind == yaml.SequenceNode && !repeats(flag):
		return nil, key.Errorf("%s takes one value, not a list; put one that starts with [ in 'single quotes'", key.yaml.Value)
	case value.yaml.Kind == yaml.MappingNode && isMap(flag):
		seen := map[string]bool{}
		err := value.pairs(func(name, to Node) error {
			if seen[name.yaml.Value] {
				return name.Errorf("%s has %q twice", key.yaml.Value, name.yaml.Value)
			}
			seen[name.yaml.Value] = true
			return add(name.yaml.Value+"=", to)
		})
		return given, err
	}
	for _, item := range value.Items() {
		if err := add("", item); err != nil {
			return nil, err
		}
	}
	return given, nil
}

var truths = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

func set(flag *pflag.Flag, text string) error {
	kind := flag.Value.Type()
	if truth, known := truths[strings.ToLower(text)]; known && kind == "bool" {
		text = truth
	}
	flag.Changed = true
	err := flag.Value.Set(text)
	switch {
	case err != nil && kind == "bool":
		return fmt.Errorf("%q is not true or false", text)
	case err != nil && strings.HasPrefix(strings.TrimPrefix(kind, "u"), "int"):
		return fmt.Errorf("%q is not a whole number in the range that this takes", text)
	}
	return err
}

var flagName = regexp.MustCompile(`--([a-z][a-z0-9-]*)`)

// Explain adds a place to an error that names a --flag whose value came from a variable or the file.
func (o Origins) Explain(err error) error {
	if err == nil {
		return nil
	}
	for _, match := range flagName.FindAllStringSubmatch(err.Error(), -1) {
		if given := o[match[1]]; len(given) > 0 {
			quoted := slices.IndexFunc(given, func(g origin) bool {
				return strings.Contains(err.Error(), fmt.Sprintf("%q", g.text[strings.Index(g.text, "=")+1:]))
			})
			if quoted < 0 {
				quoted = len(given) - 1 // the key's own line
			}
			return fmt.Errorf("%s: %w", given[quoted].place, err)
		}
	}
	return err
}
