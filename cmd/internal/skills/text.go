package skills

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/agenthost/agenthost/spec/wire"
)

var (
	errNotText    = errors.New("it is not UTF-8, or has a NUL byte; if it is text, save it as UTF-8")
	errNotRegular = errors.New("it is not a regular file")
)

// readText returns a file as UTF-8 with LF line ends and no byte order mark.
func readText(root *os.Root, name string) ([]byte, error) {
	info, err := root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, wire.MaxSkillFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errNotText
	case len(text) > wire.MaxSkillFileBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", wire.MaxSkillFileBytes>>10)
	case !utf8.Valid(text):
		return nil, errNotText
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
}

// The first group keeps the opening lines, so that YAML's line numbers are the file's.
var frontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n(?:.*?\n)??)---[ \t]*(?:\n|\z)(.*)`)

func readDefinition(root *os.Root, name string) (wire.Skill, error) {
	text, err := readText(root, name)
	if err != nil {
		return wire.Skill{}, err
	}
	parts := frontMatter.FindSubmatch(text)
	if parts == nil {
		return wire.Skill{}, errors.New(`it must start with front matter: a line "---", "name: …", "description: …" and another "---"`)
	}
	var head struct{ Name, Description string }
	// Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
	if err := yaml.Unmarshal(bytes.ReplaceAll(parts[1], []byte("\u00a0"), []byte(" ")), &head); err != nil {
		return wire.Skill{}, fmt.Errorf(`the front matter is not valid (a value with ": " in it needs quotes): %w`, err)
	}
	folder, err := filepath.Abs(root.Name())
	if err != nil {
		return wire.Skill{}, err
	}
	skill := wire.Skill{
		// The model types this name back, and writes accents composed. macOS does not.
		Name:         norm.NFC.String(cmp.Or(strings.TrimSpace(head.Name), filepath.Base(folder))),
		Description:  strings.TrimSpace(head.Description),
		Instructions: strings.TrimSpace(string(parts[2])),
	}
	if skill.Description == "" {
		return wire.Skill{}, errors.New(`the front matter has no "description" (in lower case), which tells the agent when to use the skill`)
	}
	return skill, nil
}
