package sandbox

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestURLsLoseTheirCredentials(t *testing.T) {
	for text, want := range map[string]string{
		"https://mirror.example/simple":                              "https://mirror.example/simple",
		"https://mirror.example:8443/@scope/":                        "https://mirror.example:8443/@scope/",
		"https://secret@mirror.example/":                             "https://mirror.example/",
		"https://me@corp:sec@ret@mirror.example/x":                   "https://mirror.example/x",
		"https://me:se/cret@mirror.example/x":                        "https://mirror.example/x",
		`url = "https://mirror.example/x?token=secret"`:              `url = "https://mirror.example/x"`,
		"https://a:secret@one.example/,https://b:c@two.example/":     "https://one.example/,https://two.example/",
		"https://me:12/secret@mirror.example/":                       "https://mirror.example/",
		"https://me:/se@cret@mirror.example/":                        "https://mirror.example/",
		"https://sec/ret@mirror.example/x#secret":                    "https://mirror.example/x",
		"GOPROXY=me:secret@go.example,direct":                        "GOPROXY=go.example,direct",
		"https://dl.example/x7KqPz2mVb9LtR4w/corp/simple/":           "https://dl.example/corp/simple/",
		"https://dl.example/t/0f1e2d3c4b5a69788796a5b4c3d2e1f0/x":    "https://dl.example/t/x",
		"https://dl.example/CorpPackages2024Release/feed@Local/npm/": "https://dl.example/CorpPackages2024Release/feed@Local/npm/",
		"https://dl.example/0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0/x":  "https://dl.example/0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0/x",
		"sr:sr_RS@latin": "sr:sr_RS@latin",
		"https://one.example,https://b:secret@two.example|off": "https://one.example,https://two.example|off",
	} {
		must.Equal(t, text, withoutCredentials(text), want)
	}
}

func TestOnlyHarmlessAndNamedVariablesAreInherited(t *testing.T) {
	root, options := layout(t)
	for name, value := range map[string]string{
		"PATH": ".:/usr/bin::/bin", "TZ": "Asia/Tokyo", "GOPROXY": "https://me:hunter2@go.example", "ASKED": "yes",
		"NODE_EXTRA_CA_CERTS": write(t, root+"/ca.pem", "bundle"), "MODEL_KEY": "hunter2", "LC_TOKEN": "hunter2", "GOAUTH": "hunter2",
	} {
		t.Setenv(name, value)
	}
	options.Env = []string{"ASKED", "GIVEN=a=b"}
	sh := startShell(t, options, Program{Env: []string{"OWN=1"}})
	env := sh.succeeds("env")
	for _, want := range []string{
		"PATH=/usr/bin:/bin", "TZ=Asia/Tokyo", "GOPROXY=https://go.example", "ASKED=yes", "GIVEN=a=b", "OWN=1", "HOME=" + options.StateDir + "/tools/home",
	} {
		if !slices.Contains(strings.Split(env, "\n"), want) {
			t.Errorf("no %s in\n%s", want, env)
		}
	}
	if strings.Contains(env, "hunter2") {
		t.Errorf("the host's environment leaked:\n%s", env)
	}
	must.Equal(t, "the CA bundle", sh.succeeds("cat $NODE_EXTRA_CA_CERTS"), "bundle")
}

func TestMirrorsArePassedOnWithoutTheirTokens(t *testing.T) {
	root, options := layout(t)
	t.Setenv("HOME", root+"/home")
	bundle := write(t, root+"/home/corp.pem", "bundle")
	settings := map[string]struct{ text, want string }{
		".npmrc": {
			"\uFEFFregistry = https://npm.example/ ; hunter2\r\n//npm.example/:_authToken=hunter2\r\n_auth=hunter2\r\n@corp:registry=https://me:hunter2@corp.example/\r\ncafile=" + bundle,
			"registry = https://npm.example/\n@corp:registry=https://corp.example/\ncafile=" + bundle,
		},
		".config/pip/pip.conf": {
			"[global]\nproxy = hunter2\nextra-index-url =\n    https://me:hunter2@a.example\n    https://b.example\nclient-cert =\n  hunter2\n[other]\nindex-url = hunter2\n",
			"[global]\nextra-index-url =\n  https://a.example\n  https://b.example",
		},
		".cargo/config.toml": {
			"[source.crates-io]\n  replace-with = 'corp'\n[registries.corp]\n  index = \"sparse+https://c.example/\"\n  token=\"hunter2\"\n[env]\nindex = \"hunter2\"\n",
			"[source.crates-io]\nreplace-with = 'corp'\n[registries.corp]\nindex = \"sparse+https://c.example/\"",
		},
		".yarnrc.yml": {
			"npmScopes:\r\n  corp:\r\n    npmRegistryServer: https://corp.example\r\n    npmAuthToken: hunter2\r\nnpmRegistryServer: 'https://me:hunter2@y.example'\r\n",
			"npmScopes:\n  corp:\n    npmRegistryServer: https://corp.example\nnpmRegistryServer: 'https://y.example'",
		},
		".config/go/env": {"GOPROXY=https://me:hunter2@go.example\nGOAUTH=hunter2\n", "GOPROXY=https://go.example"},
		".m2/settings.xml": {
			`<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><servers><server><password>hunter2</password></server></servers>
			<mirrors><mirror><id>corp</id><url>https://m.example/</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>`,
			"<settings><mirrors><mirror><id>corp</id><url>https://m.example/</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>",
		},
	}
	for path, file := range settings {
		write(t, root+"/home/"+path, file.text)
	}
	sh := startShell(t, options, Program{})
	for path, file := range settings {
		must.Equal(t, path, sh.succeeds("cat ~/"+path), file.want)
	}
	must.Equal(t, "the CA bundle", sh.succeeds("cat "+bundle), "bundle")

	sh.succeeds("rm -r ~/.m2; ln -s " + root + "/home/.m2 ~/.m2; ln -sf " + bundle + " ~/.npmrc")
	must.Value(NewJail(options))(t)
	must.Equal(t, "the person's own file", string(must.Get(os.ReadFile(root+"/home/.m2/settings.xml"))), settings[".m2/settings.xml"].text)
	must.Equal(t, "a link's target", string(must.Get(os.ReadFile(bundle))), "bundle")
}

func TestAllowWriteOpensAFolderButNotItsLinks(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		key := write(t, root+"/private/key", "private")
		write(t, root+"/out/old", "")
		options.AllowWrite = []string{root + "/out"}
		t.Setenv("PATH", root+"/out/bin:/usr/bin:/bin")
		startShell(t, options, Program{}).succeeds("rm ../out/old && ln -s ../private ../out/bin")
		startShell(t, options, Program{}).isDenied("cat " + key)
	})
}

func TestAnEnvironmentFindsItsInterpreterButGrantsNothing(t *testing.T) {
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		t.Setenv("HOME", root+"/home")
		must.OK(t, os.Symlink(write(t, root+"/home/.local/share/uv/python/3/bin/python", "#!/bin/sh\necho ran"), options.Workspace+"/python"))
		must.OK(t, os.Symlink(write(t, root+"/home/bin/private", "private"), options.Workspace+"/other"))
		sh := startShell(t, options, Program{})
		must.Equal(t, "the interpreter", sh.succeeds("./python"), "ran")
		sh.isDenied("cat other")
	})
}

func TestTheUsersEntryHasTheToolsHome(t *testing.T) {
	_, options := layout(t)
	startShell(t, options, Program{}).succeeds(`test "$(getent passwd $(id -u) | cut -d: -f6)" = "$HOME"`)
}

func TestAContainersTmpIsOpenedOnlyIfNothingInItIsProtected(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "set")
	root, options := layout(t)
	options.Isolation = Basic
	sh := startShell(t, options, Program{})
	sh.succeeds(`rm $(mktemp -p /dev/shm) && script -qec tty /dev/null`)
	sh.isDenied("ls " + root)
}
