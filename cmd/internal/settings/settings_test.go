package settings_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/agenthost/agenthost/cmd/internal/settings"
	"github.com/agenthost/agenthost/spec/testing/must"
)

type flags struct {
	URL    string   `group:"g"`
	Key    string   `group:"g" with:"url"`
	Header []string `group:"g" with:"url" pair:":"`
	Model  string   `group:"g" with:"url"`
	Vision *bool    `group:"g" with:"model" negatable:""`
	Deny   []string `group:"g" merge:"add"`
	Allow  []string `group:"g"`
	Limit  float64  `group:"g" default:"3"`
	Read   []string `group:"g" placeholder:"DIR"`
	Drill  bool     `group:"g" keep:"config"`
	Once   bool     `group:"g" keep:"no"`
	Dir    string
}

var schema = settings.NewSchema(kong.Must(&flags{}).Model.Flags)

func readConfig(t *testing.T, text string) (settings.Layer, error) {
	path := filepath.Join(t.TempDir(), "config.toml")
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return schema.ReadConfig(path)
}

// start is one start of a conversation: the config file, the command line, and the settings that stand in front of that.
type start struct{ config, typed, want string }

func TestSettingsResolveFromStartToStart(t *testing.T) {
	const provider = "url='a'\nkey='A'\nmodel='m'\nheader=['X:secret','Y:1']"
	const resolved = "--header=X:secret --header=Y:1 --key=A --model=m --url=a"
	for name, starts := range map[string][]start{
		"a flag beats the memory, which beats the file": {
			{"limit=1_000.50", "", "--limit=1000.50"}, {"limit=2", "", "--limit=2"}, {"limit=2", "--limit 5", ""}, {"limit=2", "", "--limit=5"},
			{"limit=2", "forget=limit", "--limit=2"},
		},
		"a restriction stays until it is forgotten, and the file's always holds": {
			{"", "--deny a", ""}, {"deny='c'", "--deny b", "--deny=c --deny=a"}, {"", "", "--deny=a --deny=b"}, {"deny='c'", "forget=all", "--deny=c"},
		},
		"a grant is replaced, and the file's ends when it is taken out": {
			{"allow=['c']", "--allow a", "--allow=c"}, {"", "--allow b", ""}, {"", "", "--allow=b"},
		},
		"the file's model stays when the file changes": {
			{provider, "", resolved}, {provider, "", resolved}, {"url='b'\nkey='B'\nmodel='n'\nvision=true", "", "--header=Y:1 --key=A --model=m --url=a"},
			{"url='b'\nmodel='n'", "forget=url", "--model=n --url=b"},
		},
		"another provider gets nothing of the first, until the conversation returns": {
			{provider, "", resolved}, {provider, "--url b --model n", ""}, {provider, "", "--model=n --url=b"},
			{provider, "--url a/", "--header=X:secret --header=Y:1 --key=A --model=m"},
		},
		"a key that the file ties to no provider goes to the first alone": {
			{"key='A'", "--url a", "--key=A"}, {"key='A'", "--url b", ""}, {"key='A'", "", "--url=b"},
		},
		"another model keeps the provider": {
			{"", "--url a --key A --model m --no-vision", ""}, {"", "", "--key=A --model=m --url=a --vision=false"},
			{"", "--model n", "--key=A --url=a"}, {"", "", "--key=A --model=n --url=a"},
		},
		"an empty provider is for one start": {
			{"", "--url a --key A", ""}, {"", "--url= --model m", ""}, {"", "", "--key=A --url=a"},
		},
		"a header replaces the one of its name":     {{provider, "--header y:2", "--header=X:secret --key=A --model=m --url=a"}},
		"some flags are never remembered":           {{"", "--drill --once --dir d", ""}, {"", "", ""}, {"drill=true", "", "--drill=true"}},
		"a path keeps its meaning in other folders": {{"", "--read x", ""}, {"", "", "--read=" + must.Get(filepath.Abs("x"))}},
	} {
		t.Run(name, func(t *testing.T) {
			var disk settings.Stored
			for _, s := range starts {
				typed, forgotten, _ := strings.Cut(s.typed, "forget=")
				_, given, err := schema.Trace(kong.Must(&flags{}), strings.Fields(typed))
				must.OK(t, err)
				stored, memory := schema.Resolve(settings.Sources{
					Config: must.Value(readConfig(t, s.config))(t), Memory: must.Value(schema.Forget(settings.Recall(disk), strings.Fields(forgotten)))(t), Given: given,
				})
				must.Equal(t, "the settings beside "+s.typed, strings.Join(stored.Args(), " "), s.want)
				disk, _ = schema.Store(memory, func(_, text string) bool { return strings.Contains(text, "secret") })
			}
		})
	}
}

func TestASettingOfALaterReleaseIsNotDropped(t *testing.T) {
	memory := settings.Recall(settings.Stored{"forbid": {"all"}})
	if _, err := schema.Forget(memory, nil); err == nil {
		t.Error("it was passed over")
	}
	must.Equal(t, "what is left", len(must.Value(schema.Forget(memory, []string{"forbid"}))(t)), 0)
}

func TestPathsInTheFileStartAtItsFolderOrAtHome(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	dir := t.TempDir()
	must.OK(t, os.WriteFile(dir+"/config.toml", []byte(`read = ["~/a", "b", "/c"]`), 0o600))
	must.Equal(t, "the paths", must.Value(schema.ReadConfig(dir+"/config.toml"))(t).Args(), []string{"--read=/home/me/a", "--read=" + dir + "/b", "--read=/c"})
}

func TestASlipIsNamedWithItsLineHoweverTheFileWasSaved(t *testing.T) {
	for slip, want := range map[string]string{
		"key = sk-hunter2":      "straight quotes",
		"key = “hunter2”":       "straight quotes",
		`key = "hunter2`:        "straight quotes",
		"key =\u00a0'a'":        "U+00A0",
		"key":                   "straight quotes",
		"key =":                 "straight quotes",
		`Header = "hunter2"`:    "did you mean header?",
		`api_token = "hunter2"`: "not a setting",
		`model-key = "hunter2"`: "no key belongs",
		`dir = "/"`:             "not a setting",
		"once = true":           "not a setting",
		"[model]":               "no sections",
		"model.url = 'a'":       "no sections",
		"url = 'b'":             "set twice",
		"model = ['a']":         "one value",
		"deny = [['a']]":        "text in quotes",
	} {
		text := "# Mine\nurl = 'a'\n" + slip
		for _, saved := range []string{text, text + "\n", "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"} {
			_, err := readConfig(t, saved)
			if err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("%q gave %v", saved, err)
			}
			must.Contain(t, err.Error(), "config.toml, line 3: ", want)
		}
	}
}

func TestAFileThatCannotBeReadIsNotTakenForNone(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, os.Symlink("absent", dir+"/link"))
	for _, path := range []string{dir, dir + "/link", "/dev/zero"} {
		if _, err := schema.ReadConfig(path); err == nil {
			t.Errorf("%s was read", path)
		}
	}
}

func TestAnErrorNamesWhereItsValueWasSet(t *testing.T) {
	config := must.Value(readConfig(t, "deny = [\n'a',\n'b']\nlimit = 0"))(t)
	text := config.Explain(errors.New(`--deny "b" is no rule`)).Error()
	must.Equal(t, "the lines", strings.Count(text, "line"), 1)
	must.Contain(t, text, "config.toml, line 3")
	const typed = `--deny "c" is no rule`
	must.Equal(t, "the error for a value that was typed", config.Explain(errors.New(typed)).Error(), typed)
}
