package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

const (
	fileName     = "appsettings.json"
	maxFileBytes = 1 << 20
	maxSections  = 10_000 // The parser recurses with no limit of its own.
	maxDepth     = 64     // of a key, as in .NET
)

// Sources says where the settings are.
type Sources struct {
	// File must exist. If it is "", appsettings.json is looked for in the working directory, then in ExecutableDir.
	File          string
	ExecutableDir string
	// Environ holds NAME=value pairs.
	Environ []string
}

// node is a key of the merged settings. As in .NET, every value is text, a list
// is a section whose keys are numbers, and a later source overrides key by key.
type node struct {
	name     string // as first spelt
	value    string
	source   string // what set the value, or "" if nothing did
	children []*node
	byName   map[string]*node
}

// child returns nil if there is no such key, also on a nil node.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	return n.byName[strings.ToLower(name)]
}

// set refuses a key that the same source has already set, in any letter case.
func (n *node) set(key, value, source string) error {
	if strings.Count(key, ":") >= maxDepth {
		return fmt.Errorf("%.80s…: is nested more than %d deep", key, maxDepth)
	}
	for name := range strings.SplitSeq(key, ":") {
		next := n.child(name)
		if next == nil {
			if n.byName == nil {
				n.byName = map[string]*node{}
			}
			next = &node{name: name}
			n.children, n.byName[strings.ToLower(name)] = append(n.children, next), next
		}
		n = next
	}
	value = strings.TrimSpace(value)
	if n.source == source && n.value != value {
		return fmt.Errorf("%s: is set twice in %s", key, source)
	}
	n.value, n.source = value, source
	return nil
}

// merge layers the sources in the order of ASP.NET Core, and returns the file that it read, if any.
func (s Sources) merge() (root *node, file string, err error) {
	root = &node{}
	err = root.setVariables(s.Environ, "ASPNETCORE_", "Urls", "Kestrel")
	if file = s.find(); file != "" {
		err = errors.Join(err, root.setFile(file))
	}
	return root, file, errors.Join(err, root.setVariables(s.Environ, "", "AgentHost", "Kestrel"))
}

func (s Sources) find() string {
	if s.File != "" {
		return s.File
	}
	for _, file := range []string{fileName, filepath.Join(s.ExecutableDir, fileName)} {
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
			return file
		}
	}
	return ""
}

// setVariables takes the variables that, after the prefix, name a key in one of the sections.
func (n *node) setVariables(environ []string, prefix string, sections ...string) (err error) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if len(name) < len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) {
			continue
		}
		key := strings.ReplaceAll(name[len(prefix):], "__", ":")
		first, _, nested := strings.Cut(key, ":")
		for _, section := range sections {
			// A bare AGENTHOST is somebody else's variable.
			if strings.EqualFold(first, section) && (nested || prefix != "") {
				err = errors.Join(err, n.set(key, value, "the "+prefix+section+" variables"))
			}
		}
	}
	return err
}

// halfSeparated finds the variables that were meant for the host, but have one
// underscore after its name. In capitals they are others', such as Kubernetes' AGENTHOST_PORT.
func (s Sources) halfSeparated() (faults []error) {
	for _, variable := range s.Environ {
		name, _, _ := strings.Cut(variable, "=")
		if key, found := strings.CutPrefix(name, "AgentHost_"); found && !strings.HasPrefix(key, "_") {
			faults = append(faults, fmt.Errorf("%s: needs two underscores, as in AgentHost__%s", name, key))
		}
	}
	return faults
}

func (n *node) setFile(file string) error {
	text, err := files.ReadText(file, maxFileBytes)
	if err != nil {
		return err
	}
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxSections {
		return fmt.Errorf("%s has more than %d objects and arrays", file, maxSections)
	}
	// The newline ends a comment on the last line.
	document, err := hujson.Parse(append(text, '\n'))
	if err != nil {
		return fmt.Errorf("%s is not JSON: %s", file, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if _, ok := document.Value.(*hujson.Object); !ok {
		return fmt.Errorf("%s must hold a JSON object", file)
	}
	return n.setJSON("", document.Value, file)
}

// setJSON takes a value whose key, with a colon after it, is prefix.
func (n *node) setJSON(prefix string, value hujson.ValueTrimmed, file string) error {
	key := strings.TrimSuffix(prefix, ":")
	if strings.Count(key, ":") >= maxDepth {
		return n.set(key, "", file)
	}
	var faults []error
	switch value := value.(type) {
	case *hujson.Object:
		for _, member := range value.Members {
			name, _ := member.Name.Value.(hujson.Literal)
			faults = append(faults, n.setJSON(prefix+name.String()+":", member.Value.Value, file))
		}
	case *hujson.Array:
		for i, element := range value.Elements {
			faults = append(faults, n.setJSON(prefix+strconv.Itoa(i)+":", element.Value, file))
		}
	case hujson.Literal:
		if value.Kind() == 'n' {
			return n.set(key, "", file)
		}
		return n.set(key, value.String(), file)
	}
	if len(faults) == 0 { // An empty object or array has a key too, which may be misspelt.
		return n.set(key, "", file)
	}
	return errors.Join(faults...)
}
