package settings

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Trace fills in a parser's grammar from the command line alone, and returns the settings
// that it has. It sets no default, validates nothing and runs no hook. The parser cannot be used again.
func (s Schema) Trace(parser *kong.Kong, args []string) (*kong.Context, Layer, error) {
	given := Layer{}
	_ = kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error { // It fails only if this does.
		if flag, ok := node.(*kong.Flag); ok && s[flag.Name] != nil && !flag.IsBool() {
			flag.Mapper = given.recording(flag)
		}
		return next(nil)
	})
	traced, err := kong.Trace(parser, args)
	if err != nil || traced.Error != nil {
		return nil, nil, cmp.Or(err, traced.Error)
	}
	if _, err := traced.Apply(); err != nil {
		return nil, nil, err
	}
	for _, step := range traced.Path {
		if flag := step.Flag; flag != nil && s[flag.Name] != nil && flag.IsBool() {
			given[flag.Name] = []Value{{Text: fmt.Sprint(reflect.Indirect(flag.Target))}}
		}
	}
	return traced, given, nil
}

// recording keeps the text of a flag's values, since a parsed value cannot always be spelled again.
func (l Layer) recording(flag *kong.Flag) kong.MapperFunc {
	mapper := flag.Mapper
	return func(ctx *kong.DecodeContext, target reflect.Value) (err error) {
		text := ctx.Scan.Peek().String()
		if isPath(flag) && text != "" {
			text, err = filepath.Abs(text)
		}
		l[flag.Name] = append(l[flag.Name], Value{Text: text})
		return cmp.Or(err, mapper.Decode(ctx, target))
	}
}

// Sources are the places that a setting can come from, the weakest first.
type Sources struct{ Config, Memory, Given Layer }

// Resolve returns the stored settings that hold beside the given ones, and what the conversation knows afterwards.
//
// The conversation does not copy the config file, so that an edit there reaches it. The exception
// is the settings that go together, which are its model: no edit may send its history elsewhere.
func (s Schema) Resolve(from Sources) (stored, memory Layer) {
	stored, memory = Layer{}, Layer{}
	for name, flag := range s {
		config, remembered := s.holding(from, name)
		given := from.Given[name]
		if len(given) > 0 && flag.Tag.Get("merge") != "add" {
			remembered = nil
		}
		stored[name] = without(flag, slices.Concat(without(flag, config, remembered), remembered), given)
		switch {
		case s.isSuspended(from, name):
			memory[name] = from.Memory[name]
		case s.isTied(name):
			memory[name] = slices.Concat(stored[name], given)
		default:
			memory[name] = slices.Concat(without(flag, remembered, given), given)
		}
	}
	return stored, memory
}

// holding returns the stored values of a setting, unless they were set with something that has changed.
func (s Schema) holding(from Sources, name string) (config, memory []Value) {
	config, memory = from.Config[name], from.Memory[name]
	for anchor := s.anchor(name); anchor != ""; anchor = s.anchor(anchor) {
		inConfig, inMemory := s.holding(from, anchor)
		now := Layer{anchor: slices.Concat(inConfig, inMemory, from.Given[anchor])}.last(anchor)
		if !same(from.Memory.last(anchor), now) {
			memory = nil
		}
		// A file that leaves the anchor open goes with a conversation's first value of it, and no later one.
		if open := from.Config.last(anchor) == "" && from.Memory.last(anchor) == ""; !open && !same(from.Config.last(anchor), now) {
			config = nil
		}
	}
	return config, memory
}

func same(a, b string) bool { return strings.Trim(a, " /") == strings.Trim(b, " /") }

// isSuspended reports whether a setting goes with one that is given as empty, which is for this start alone.
func (s Schema) isSuspended(from Sources, name string) bool {
	for s.anchor(name) != "" {
		name = s.anchor(name)
	}
	return s.isTied(name) && len(from.Given[name]) > 0 && from.Given.last(name) == ""
}

// without returns the values that stronger ones do not replace.
func without(flag *kong.Flag, values, stronger []Value) []Value {
	return slices.DeleteFunc(slices.Clone(values), func(v Value) bool {
		return slices.ContainsFunc(stronger, func(other Value) bool {
			return !flag.IsSlice() || identity(flag, v.Text) == identity(flag, other.Text)
		})
	})
}
