package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxConfigBytes = 256 << 10

// ReadConfig reads a TOML file whose keys are the flags' long names. A missing file is an empty one.
// Its errors name the line, and show no value, since that may be a key.
func (s Schema) ReadConfig(path string) (Layer, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("the config file: %w", err)
	}
	// Only this parser of the library tells where a value is, and keeps a price's digits.
	c := config{schema: s, path: path, layer: Layer{}}
	for c.parser.Reset(text); c.parser.NextExpression(); {
		keys := c.parser.Expression().Key()
		keys.Next()
		if err := c.add(c.parser.Expression(), string(keys.Node().Data), keys.IsLast()); err != nil {
			return nil, fmt.Errorf("%s: %w", c.line(keys.Node().Raw), err)
		}
	}
	if slip, ok := errors.AsType[*unstable.ParserError](c.parser.Error()); ok {
		at := c.parser.Range(slip.Highlight)
		if r, size := utf8.DecodeRune(text[at.Offset:]); size > 1 { // The library names only its first byte.
			slip.Message = fmt.Sprintf("%#U cannot stand here; it may be a curly quote or a no-break space", r)
		}
		return nil, fmt.Errorf(`%s: %s; write name = "value", with straight quotes around text`, c.line(at), slip.Message)
	}
	return c.layer, c.parser.Error()
}

func readText(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfigBytes+1))
	if len(text) > maxConfigBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", path, maxConfigBytes>>10)
	}
	return text, err
}

// config is a file that is being read.
type config struct {
	schema Schema
	path   string
	parser unstable.Parser
	layer  Layer
	// lines counts the line ends before offset, which only moves forward.
	lines, offset int
}

func (c *config) line(at unstable.Range) string {
	if end := int(at.Offset); end > c.offset {
		c.lines, c.offset = c.lines+bytes.Count(c.parser.Data()[c.offset:end], []byte("\n")), end
	}
	return fmt.Sprintf("%s, line %d", c.path, c.lines+1)
}

func (c *config) add(entry *unstable.Node, name string, undotted bool) error {
	flag := c.schema[name]
	_, repeated := c.layer[name]
	switch {
	case entry.Kind != unstable.KeyValue || !undotted:
		return errors.New(`the file has no sections; write each setting under its flag's name, as in model-url = "…"`)
	case flag == nil && strings.HasSuffix(strings.ToLower(name), "key"):
		return errors.New("no key belongs in this file; put it in an environment variable, and name that with model-key-env")
	case flag == nil:
		return c.schema.unknown(name)
	case repeated:
		return fmt.Errorf("%s is set twice", name)
	}
	c.layer[name] = nil
	c.line(entry.Raw)
	if entry.Value().Kind != unstable.Array {
		return c.addValue(flag, entry.Value())
	}
	if !flag.IsSlice() {
		return fmt.Errorf("%s takes one value, not a list", name)
	}
	for values := entry.Value().Children(); values.Next(); {
		if err := c.addValue(flag, values.Node()); err != nil {
			return err
		}
	}
	return nil
}

func (c *config) addValue(flag *kong.Flag, node *unstable.Node) error {
	text := string(node.Data)
	switch node.Kind {
	case unstable.Integer, unstable.Float:
		text = strings.ReplaceAll(text, "_", "")
	case unstable.String, unstable.Bool:
	default:
		return fmt.Errorf("%s takes text in quotes, a number, true or false", flag.Name)
	}
	switch {
	case !isPath(flag) || text == "" || filepath.IsAbs(text):
	case strings.HasPrefix(text, "~/"):
		text = filepath.Join(os.Getenv("HOME"), text[1:])
	default:
		text = filepath.Join(filepath.Dir(c.path), text)
	}
	c.layer[flag.Name] = append(c.layer[flag.Name], Value{text, "set in " + c.line(node.Raw)})
	return nil
}

// unknown suggests the setting that was probably meant.
func (s Schema) unknown(name string) error {
	const maxShown, maxSlips = 40, 4
	spelled := strings.ToLower(fmt.Sprintf("%.*s", maxShown, name))
	distance := func(other string) int { return levenshtein.ComputeDistance(spelled, other) }
	nearest := slices.MinFunc(slices.Sorted(maps.Keys(s)), func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > min(maxSlips, len(spelled)/2) {
		return fmt.Errorf("%.*q is not a setting; `agentctl run --help` lists them", maxShown, name)
	}
	return fmt.Errorf("%.*q is not a setting; did you mean %s?", maxShown, name, nearest)
}
