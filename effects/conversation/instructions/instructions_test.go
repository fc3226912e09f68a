package instructions_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/agenthost/agenthost/effects/conversation/instructions"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// tree is a folder's files by their paths. A text that starts with "-> " is a link, and "|" a FIFO.
type tree map[string]string

var part = regexp.MustCompile(`(?s)<instructions file="(.*?)">\n(.*?)\n</instructions>`)

// read gives the parts for the workspace repo/ws, and the notices but for the list of files.
func (files tree) read(t *testing.T, limit int) (parts, notices string) {
	top := t.TempDir()
	must.OK(t, os.MkdirAll(top+"/repo/ws", 0o700))
	for name, text := range files {
		path := filepath.Join(top, name)
		must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if target, link := strings.CutPrefix(text, "-> "); link {
			must.OK(t, os.Symlink(strings.Replace(target, "$TOP", top, 1), path))
		} else if text == "|" {
			must.OK(t, syscall.Mkfifo(path, 0o600))
		} else {
			must.OK(t, os.WriteFile(path, []byte(text), 0o600))
		}
	}
	text, said := instructions.Read(top+"/repo/ws", limit)
	for _, match := range part.FindAllStringSubmatch(text, -1) {
		parts += match[1] + "=" + match[2] + ";"
	}
	if text != "" {
		said = said[1:]
	}
	return parts, strings.Join(said, ";")
}

func TestWhatIsReadAndWhatIsSaid(t *testing.T) {
	const leadsOut = "AGENTS.md: left out: it is a link that leads out of its folder"
	utf16 := must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("é\r\nb\r\n"))
	for name, c := range map[string]struct {
		files          tree
		parts, notices string
	}{
		"from the root down": {files: tree{
			"AGENTS.md": "above", "repo/.git": "gitdir: x", "repo/AGENTS.md": "a", "repo/.github/copilot-instructions.md": "b",
			"repo/ws/Claude.MD": "c", "repo/ws/below/AGENTS.md": "below",
		}, parts: "../AGENTS.md=a;../.github/copilot-instructions.md=b;Claude.MD=c;"},
		"in no repository": {files: tree{"repo/AGENTS.md": "a", "repo/ws/AGENTS.md": "b"}, parts: "AGENTS.md=b;"},
		"one text, however it was saved": {files: tree{
			"repo/.git": "", "repo/AGENTS.md": "é\rb", "repo/ws/AGENTS.md": "\uFEFFé\r\nb\r\n", "repo/ws/CLAUDE.md": utf16,
		}, parts: "AGENTS.md=é\nb;"},
		"links that stay inside": {files: tree{
			"repo/.git": "", "repo/docs/a.md": "a", "repo/AGENTS.md": "-> docs/a.md", "repo/ws/CLAUDE.md": "-> ../CLAUDE.md", "repo/CLAUDE.md": "c",
			"repo/ws/b.md": "b", "repo/ws/AGENTS.md": "-> $TOP/repo/ws/b.md", "repo/ws/.github/copilot-instructions.md": "-> ../AGENTS.md",
		}, parts: "../AGENTS.md=a;../CLAUDE.md=c;AGENTS.md=b;"},
		"a link out of the workspace":  {files: tree{"repo/.git": "", "repo/.env": "key", "repo/ws/AGENTS.md": "-> ../.env"}, notices: leadsOut},
		"a link out of the repository": {files: tree{"repo/.git": "", "key": "key", "repo/AGENTS.md": "-> ../key"}, notices: "../" + leadsOut},
		"a link above the workspace to what is no Markdown": {
			files:   tree{"repo/.git": "", "repo/.env": "key", "repo/AGENTS.md": "-> .env"},
			notices: "../AGENTS.md: left out: it is a link to a file outside the workspace that is not Markdown",
		},
		"a link through the workspace": {
			files: tree{"repo/.git": "", "repo/.env": "key", "repo/AGENTS.md": "-> ws/a.md", "repo/ws/a.md": "-> ../.env"}, notices: "../" + leadsOut,
		},
		"a folder that is a link out": {
			files:   tree{"other/copilot-instructions.md": "key", "repo/ws/.github": "-> ../../other"},
			notices: ".github/copilot-instructions.md: left out: it is a link that leads out of its folder",
		},
		"FIFOs":            {files: tree{"repo/ws/AGENTS.md": "|", "repo/ws/.github": "|"}, notices: "AGENTS.md: left out: it is not a regular file"},
		"binary":           {files: tree{"repo/ws/AGENTS.md": "a\n\x00"}, notices: "AGENTS.md: left out: line 2 has a NUL byte; save it as UTF-8"},
		"a way to its end": {files: tree{"repo/ws/AGENTS.md": "\n</Instructions>"}, parts: `AGENTS.md=<\/Instructions>;`},
		"another encoding": {
			files: tree{"repo/ws/AGENTS.md": "a\r\ncaf\xe9"}, parts: "AGENTS.md=a\ncaf\uFFFD;",
			notices: "AGENTS.md: line 2 is not UTF-8, so some characters are lost; save it as UTF-8",
		},
		"too much": {
			files: tree{"repo/.git": "", "repo/AGENTS.md": "one\ntwo\n" + strings.Repeat("x", 1<<20), "repo/ws/AGENTS.md": "the nearest"},
			parts: "../AGENTS.md=one\ntwo;AGENTS.md=the nearest;", notices: "../AGENTS.md: cut at line 3: the instructions may have 20 bytes in all",
		},
	} {
		t.Run(name, func(t *testing.T) {
			parts, notices := c.files.read(t, 20)
			must.Equal(t, "the parts", parts, c.parts)
			must.Equal(t, "the notices", notices, c.notices)
		})
	}
}
