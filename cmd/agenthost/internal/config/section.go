package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// section reads the keys below one node. It goes on after a fault, so that all
// are reported at once, and it notes the keys that were asked for, so that the
// rest can be called misspelt. A fault never quotes a value, which may be a secret.
type section struct {
	node   *node // nil if no source has the section
	path   string
	asked  []string
	report *report
}

// report is what one reading of the settings found.
type report struct {
	faults []error
	// keys has every key that was asked for, in order.
	keys []description
}

// description is a key's entry in the reference.
type description struct {
	key string
	// form is one of the constants below, or else the key's default.
	form string
	// about is Markdown.
	about string
}

const (
	noDefault = "required"
	aList     = "a list"
	aSection  = "a section"
)

var errRequired = errors.New("is required")

// parser turns a value into a setting, or says what the value must be.
type parser[T any] func(string) (T, error)

func (s *section) key(name string) string { return strings.TrimPrefix(s.path+":"+name, ":") }

func (s *section) fail(name string, fault error) {
	s.report.faults = append(s.report.faults, fmt.Errorf("%s: %w", s.key(name), fault))
}

func (s *section) describe(name, form, about string) {
	s.report.keys = append(s.report.keys, description{s.key(name), form, about})
}

func (s *section) take(name string) *node {
	s.asked = append(s.asked, name)
	return s.node.child(name)
}

// open returns the section under name, in which keys that nobody asks for are allowed.
func (s *section) open(name string) *section {
	n := s.take(name)
	if n != nil && n.value != "" {
		s.fail(name, fmt.Errorf("must be a section or a list, as in %s__…", strings.ReplaceAll(s.key(name), ":", "__")))
	}
	return &section{node: n, path: s.key(name), report: s.report}
}

// within reads the section under name, and refuses the keys in it that read does not ask for.
func (s *section) within(name string, read func(*section)) {
	inner := s.open(name)
	read(inner)
	for _, other := range inner.names() {
		if !slices.ContainsFunc(inner.asked, func(asked string) bool { return strings.EqualFold(asked, other) }) {
			inner.fail(other, unknownKey(other, inner.asked))
		}
	}
}

// names lists the keys that the sources have.
func (s *section) names() (names []string) {
	if s.node != nil {
		for _, child := range s.node.children {
			names = append(names, child.name)
		}
	}
	return names
}

// read reports whether the key has a value, valid or not. An empty value, like null, is none.
func read[T any](s *section, name string, into *T, parse parser[T]) bool {
	switch n := s.take(name); {
	case n != nil && len(n.children) > 0:
		s.fail(name, errors.New("must be a single value, not a section or a list"))
	case n == nil || n.value == "":
		return false
	default:
		value, err := parse(n.value)
		if err != nil {
			s.fail(name, err)
		} else {
			*into = value
		}
	}
	return true
}

func required[T any](s *section, name string, into *T, parse parser[T], about string) {
	s.describe(name, noDefault, about)
	if !read(s, name, into, parse) {
		s.fail(name, errRequired)
	}
}

// optional leaves the default in into if the key has no value.
func optional[T any](s *section, name string, into *T, parse parser[T], about string) {
	s.describe(name, fmt.Sprint(*into), about)
	read(s, name, into, parse)
}

func list[T any](s *section, name string, into *[]T, parse parser[T], about string) {
	s.describe(name, aList, about)
	items := s.open(name)
	indexes := items.names()
	slices.SortFunc(indexes, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	for _, index := range indexes {
		var item T
		if _, err := strconv.ParseUint(index, 10, 32); err != nil {
			items.fail(index, errors.New("is in a list, whose keys are 0, 1, 2 and so on"))
		} else if read(items, index, &item, parse) {
			*into = append(*into, item)
		}
	}
}

func unknownKey(name string, known []string) error {
	const maxTypos = 3
	best, least := "", maxTypos+1
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return errors.New("is not a known key")
	}
	return fmt.Errorf("is not a known key; did you mean %s?", best)
}
