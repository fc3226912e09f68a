package skills

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

const clean = "---\nname: café\ndescription: \"Brew: strong\"\nlicense: MIT\n---\n\n# Café\n\n---\nGrind.\n"

type files map[string]string

func write(t *testing.T, tree files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range tree {
		path := filepath.Join(dir, name)
		must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func TestEverySpellingReadsLikeTheCleanOne(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must.OK(t, err)
	want := wire.Skill{Name: "café", Description: "Brew: strong", Instructions: "# Café\n\n---\nGrind."}.Digest()
	for name, tree := range map[string]files{
		"one skill":           {"SKILL.md": clean},
		"a folder of skills":  {"a/SKILL.md": clean, "README.md": "", ".git/SKILL.md": ""},
		"lower case":          {"a/skill.md": clean},
		"BOM and CRLF":        {"SKILL.md": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"no-break spaces":     {"SKILL.md": strings.ReplaceAll(clean, ": ", ":\u00a0")},
		"UTF-16":              {"SKILL.md": utf16},
		"blank lines, spaces": {"SKILL.md": "\n\n" + strings.Replace(clean, "---\n", "--- \n", 2)},
		"named by its folder": {"cafe\u0301/SKILL.md": strings.Replace(clean, "name: café\n", "", 1)},
	} {
		set, err := Load(write(t, tree))
		if err != nil || len(set.Skills) != 1 || set.Skills[0].ContentDigest != want {
			t.Errorf("%s: got %+v, %v", name, set, err)
		}
	}
}

func TestResources(t *testing.T) {
	dir := write(t, files{
		"a/SKILL.md": clean, "a/scripts/run.sh": "#!/bin/sh\r\n", "a/logo.png": "\x89PNG\x00", "a/.env": "KEY=1", "notes/todo.md": "",
	})
	must.OK(t, syscall.Mkfifo(filepath.Join(dir, "a/pipe"), 0o600))
	set, err := Load(dir)
	must.OK(t, err)
	got := set.Skills[0].Resources
	if len(got) != 1 || got[0].RelativePath != "scripts/run.sh" || string(got[0].Content) != "#!/bin/sh\n" {
		t.Errorf("resources = %+v", got)
	}
	for _, name := range []string{"logo.png", "pipe", "notes"} {
		if !strings.Contains(strings.Join(set.Skipped, "\n"), name+": ") {
			t.Errorf("%s is not among the skipped: %q", name, set.Skipped)
		}
	}
}

func TestASkillMayBeALinkButNoLinkLeavesIt(t *testing.T) {
	elsewhere, dir := write(t, files{"a/SKILL.md": clean, "private": "text"}), t.TempDir()
	must.OK(t, os.Symlink(filepath.Join(elsewhere, "a"), filepath.Join(dir, "a")))
	_, err := Load(dir)
	must.OK(t, err)
	must.OK(t, os.Symlink("../private", filepath.Join(elsewhere, "a/notes.md")))
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "notes.md") {
		t.Errorf("got %v, want an error that names the link", err)
	}
}

func TestErrorsNameTheFileAndTheCause(t *testing.T) {
	crowded := files{"a/SKILL.md": clean}
	for i := range wire.MaxSkillResources + 1 {
		crowded[fmt.Sprintf("a/%02d.md", i)] = ""
	}
	for want, tree := range map[string]files{
		"has no SKILL.md": {"a/README.md": ""},
		"a/SKILL.md: it must start with front matter":       {"a/SKILL.md": "# Title\n"},
		"needs quotes): yaml: line 3":                       {"a/SKILL.md": "---\nname: a\ndescription: Use: now\n---\n"},
		`a/SKILL.md: the front matter has no "description"`: {"a/SKILL.md": "---\n---\n"},
		"a/SKILL.md: it is not UTF-8":                       {"a/SKILL.md": strings.ReplaceAll(clean, "é", "\xe9")},
		"b/SKILL.md: two skills are named":                  {"a/SKILL.md": clean, "b/SKILL.md": clean},
		"has both SKILL.md and skill.md":                    {"SKILL.md": clean, "skill.md": clean},
		"big.md: it is larger than the limit of 256 KiB":    {"SKILL.md": clean, "big.md": strings.Repeat("é", wire.MaxSkillFileBytes)},
		"a/64.md: a skill can have at most 64 files":        crowded,
	} {
		if _, err := Load(write(t, tree)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
