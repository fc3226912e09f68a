// Package settings decides which value each flag has: the one that was typed, or else the one
// that the conversation remembers, or else the config file's. It knows no flag by name. A flag
// with a group is a setting, and its tags say how it behaves:
//
//	placeholder:"DIR" or "FILE"  a path, which is stored as an absolute one
//	keep:"config"                never remembered
//	keep:"no"                    no setting at all
//	merge:"add"                  a list that a flag adds to; any other remembered list is replaced
//	pair:"="                     a list of names and values, with the last value of each name
//	with:"FLAG"                  it holds only for the value of FLAG that it was set with
package settings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Value is one use of a flag.
type Value struct {
	Text string
	// Origin says where a stored value comes from, to follow "--flag is".
	Origin string
}

// Layer holds the settings of one source, by the flag's long name.
type Layer map[string][]Value

// last returns the text that counts for a flag with one value.
func (l Layer) last(name string) string {
	if values := l[name]; len(values) > 0 {
		return values[len(values)-1].Text
	}
	return ""
}

// Args spells the layer as flags.
func (l Layer) Args() (args []string) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		for _, value := range l[name] {
			args = append(args, "--"+name+"="+value.Text)
		}
	}
	return args
}

var flagName = regexp.MustCompile(`--[a-z][a-z-]*`)

// Explain adds to an error where the flags that it names were set.
func (l Layer) Explain(err error) error {
	if err == nil {
		return nil
	}
	text, notes := err.Error(), []string{""}
	for _, flag := range flagName.FindAllString(text, -1) {
		values := l[flag[len("--"):]]
		if i := slices.IndexFunc(values, func(v Value) bool { return v.Text != "" && strings.Contains(text, fmt.Sprintf("%q", v.Text)) }); i >= 0 {
			values = values[i : i+1]
		} else if strings.Contains(text, flag+` "`) {
			continue // The value at fault was typed.
		}
		for _, value := range values {
			if note := flag + " is " + value.Origin; !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return fmt.Errorf("%w%s", err, strings.Join(notes, "\n  "))
}

// Schema holds the flags that are settings, by their long names.
type Schema map[string]*kong.Flag

// NewSchema picks the settings from a command's flags.
func NewSchema(flags []*kong.Flag) Schema {
	schema := Schema{}
	for _, flag := range flags {
		if flag.Group != nil && flag.Tag.Get("keep") != "no" {
			schema[flag.Name] = flag
		}
	}
	return schema
}

func isPath(flag *kong.Flag) bool { return flag.PlaceHolder == "DIR" || flag.PlaceHolder == "FILE" }

// anchor names the flag that a setting goes with, if any.
func (s Schema) anchor(name string) string {
	if flag := s[name]; flag != nil {
		return flag.Tag.Get("with")
	}
	return ""
}

// goesWith reports whether a setting is other, or holds only for a value of it.
func (s Schema) goesWith(name, other string) bool {
	return name != "" && (name == other || s.goesWith(s.anchor(name), other))
}

// isTied reports whether a setting goes with another, or another with it.
func (s Schema) isTied(name string) bool {
	for other := range s {
		if s.anchor(other) == name {
			return true
		}
	}
	return s.anchor(name) != ""
}

// identity is the same for two entries of a list if one replaces the other.
func identity(flag *kong.Flag, text string) string {
	separator := flag.Tag.Get("pair")
	if separator == "" {
		return text
	}
	name, _, _ := strings.Cut(text, separator)
	if separator == ":" { // Headers have no case.
		name = strings.ToLower(name)
	}
	return strings.TrimSpace(name)
}
