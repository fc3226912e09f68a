package rules_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// book takes lines such as "deny exec.shell(git push *)".
func book(t testing.TB, workspace string, lines ...string) *rules.Book {
	t.Helper()
	var lists rules.Lists
	for _, line := range lines {
		effect, text, _ := strings.Cut(line, " ")
		list := map[string]*[]rules.Rule{"allow": &lists.Allow, "ask": &lists.Ask, "deny": &lists.Deny}[effect]
		*list = append(*list, must.Value(rules.Parse(text))(t))
	}
	return rules.New(workspace, lists)
}

func shell(command string) native.ToolCall {
	return native.ToolCall{Action: wire.CallShell, Subject: command}
}

func write(paths ...string) native.ToolCall {
	return native.ToolCall{Action: wire.CallWrite, Paths: paths}
}

func expect(t *testing.T, b *rules.Book, want rules.Effect, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if v := b.JudgeCall(shell(command)); v.Effect != want {
			t.Errorf("%q: got %+v, want the effect %d", command, v, want)
		}
	}
}

func TestADenyFindsItsCommandWhereverItStands(t *testing.T) {
	b := book(t, "/work", "deny exec.shell(git push *)", "allow exec.shell")
	expect(t, b, rules.Deny,
		"git push", "git  push origin main", "true && git push", "false || git push", "a; git push", "a\ngit push", "a | git push", "git push &",
		"echo $(git push x)", "echo `git push`", `echo "$(git push)"`, "cat <(git push)", "cat <<E\n$(git push)\nE", "x=$(git push)", "export x=$(git push)",
		"A=1 git push x", "(git push)", "{ git push; }", "if git push; then :; fi", "for i in 1; do git push; done", "f() { git push; }", "! git push", "time git push",
		`"git" 'push'`, `g\it pu""sh`, `git $'\x70ush'`, "git \\\npush", "/usr/bin/git push", "git -C sub push", "git --no-pager -c a=b push",
		"env A=1 git push", "sudo -u me git push", "timeout 5 nice -n 1 git push", "command git push", "exec git push", "find . -exec git push {} +",
		`sh -c 'git push'`, `bash -lc "cd x && git push"`, `bash -o pipefail -c 'git push'`, `eval git push`, `sh -c "sh -c 'git push'"`, `trap 'git push' EXIT`)
	expect(t, b, rules.Allow,
		"git status", "git pushd", "echo git push", `echo "git push"`, "git commit -m push", "git log --grep push", "# git push", "cat <<'E'\n$(git push)\nE",
		"echo $HOME", "git add $FILES", `"$PYTHON" x.py`, "ls *.go", "[ -f x ] && git pull", "bash build.sh", "command -v git", "ls | xargs rm", "A=$B make", "")
}

func TestADenyCoversWhatMayTurnOutToBeItsCommand(t *testing.T) {
	b := book(t, "/work", "deny exec.shell(git push *)")
	for _, command := range []string{"git $X", `git "$X"`, "$CMD", `"$G" push`, "git pu?h", "git {push,x}", `eval "$X"`, "echo git push | sh", "echo push | xargs git", `"$@"`, "git 'push"} {
		v := b.JudgeCall(shell(command))
		must.Equal(t, command, fmt.Sprint(v.Effect == rules.Deny, v.Unsure), "true true")
		must.Contain(t, v.Err().Error(), "exec.shell(git push *)", "write it out")
	}
}

func TestACommandTooLongOrDeepToReadIsUnknown(t *testing.T) {
	fill := func(text string) string { return strings.Repeat(text, wire.MaxCallInputBytes/len(text)) }
	b := book(t, "/work", "deny exec.shell(git push *)")
	for name, command := range map[string]string{
		"brackets": fill("("), "substitutions": fill("$("), "a list": fill("a&&") + "a", "launchers": fill("env "), "scripts": fill("eval "),
		"options": "env " + strings.Repeat("-a eval ", 2000), "braces": "git " + fill("{"),
	} {
		v := b.JudgeCall(shell(command))
		must.Equal(t, name, fmt.Sprint(v.Effect == rules.Deny, v.Unsure), "true true")
	}
	expect(t, b, rules.Deny, strings.Repeat("nice ", 40)+"git push", "git "+strings.Repeat("-c a=b ", 40)+"push")
	for name, command := range map[string]string{
		"a file": "cat > f <<E\n" + fill("f(x)\n") + "E", "a program": "python -c '" + fill("x") + "'",
		"lines": strings.Repeat("timeout 60 go test -v ./... > out.log 2>&1\n", 1000), "nesting": strings.Repeat("echo $(", 50) + strings.Repeat(")", 50),
	} {
		must.Equal(t, name, b.JudgeCall(shell(command)).Effect, rules.Allow)
	}
}

func TestCallsAreJudgedSideBySide(t *testing.T) {
	b := book(t, "/work", "deny exec.shell(git push *)")
	var calls sync.WaitGroup
	for command, want := range map[string]rules.Effect{`git $'\x70ush'`: rules.Deny, `git $'\x70ull'`: rules.Allow} {
		calls.Go(func() { expect(t, b, want, slices.Repeat([]string{command}, 2000)...) })
	}
	calls.Wait()
}

func TestAnAllowMustCoverEveryPart(t *testing.T) {
	b := book(t, "/work", "ask exec.shell", "allow exec.shell(git status *)", "allow exec.shell(echo *)", "allow exec.shell(ls *)",
		"allow exec.shell(CI=1 npm run test*)", `allow exec.shell(say "a b")`, "allow tool.write(out/*)")
	expect(t, b, rules.Allow,
		"git status", "git status -s | echo a && ls *.go", "echo 'a; rm x'", "echo a 2>&1 >/dev/null", "echo a > out/log", "echo <in", "CI=1 npm run test:unit -- -v", `say 'a b'`)
	expect(t, b, rules.Ask,
		"git status; rm x", "git statuses", "echo $(rm x)", "echo $HOME", "ls ~", "A=1 git status", "PATH=.; git status", "./git status", "env git status", `"git status" x`,
		"echo a > log", "echo a >> out/../log", "echo a &> log", "echo a >& log", "echo a > $F", "> log", "echo 'a", "say a b", "ls() { echo; }", "((x=1))", "")
}

func TestTheOrderOfRules(t *testing.T) {
	b := book(t, "/work", "ask exec.shell", "allow exec.shell(git *)", "ask exec.shell(git push *)", "deny exec.shell(git push *--force*)")
	for command, want := range map[string]string{
		"make":                     "1 exec.shell",
		"git log":                  "0 exec.shell(git *)",
		"git push":                 "1 exec.shell(git push *)",
		"git push origin --force":  "2 exec.shell(git push *--force*)",
		"make && git push --force": "2 exec.shell(git push *--force*)",
	} {
		v := b.JudgeCall(shell(command))
		must.Equal(t, command, fmt.Sprint(v.Effect, " ", v.Rule), want)
	}
}

func TestARedirectionIsAWrite(t *testing.T) {
	b := book(t, "/work", "deny tool.write(.env)", "deny tool.read(*.pem)")
	expect(t, b, rules.Deny, "echo a > .env", "echo a >> /work/sub/.env", "cd sub && echo a > .env", "echo a > $D/.env", "echo a > $F", "sh -c 'a 2> .env'", "cat < key.pem")
	expect(t, b, rules.Allow, "echo a > .envrc", "cat < .env", "echo '> .env'", "a > /dev/null 2>&1")
	expect(t, b, rules.Deny, "echo a > .env\nif", "cd .env && echo a > b", "cd $D && echo a > b")
	expect(t, b, rules.Allow, "cd /work && make > log", "cd a && cd b && make > log", "cd $D && make > /tmp/log")
	expect(t, book(t, "/work", "deny tool.write(./a/b)"), rules.Deny, "cd a; cd b; : > c", "(cd x); : > a/b", "cd /; pushd work/a; : > b")
	expect(t, book(t, "/work", "ask tool.write"), rules.Ask, "echo a > file")
}

func TestPathPatterns(t *testing.T) {
	workspace := must.Value(filepath.EvalSymlinks(t.TempDir()))(t)
	must.OK(t, os.Symlink("secrets", filepath.Join(workspace, "link")))
	for pattern, paths := range map[string]map[string]bool{
		".env":              {".env": true, "a/b/.env": true, "a.env": false, workspace + "/.env": true},
		"*.pem":             {"a/b.pem": true, "a.pem.txt": false},
		"secrets/":          {"secrets/a/b": true, "link/a": true, "x/../secrets/a": true, "secretsauce": false},
		"./src/*.go":        {"src/a.go": true, "src/sub/a.go": false, "lib/src/a.go": false},
		"src/**/*.go":       {"src/a.go": true, "src/sub/deep/a.go": true, "src/a.c": false},
		"/opt/shared/**":    {"/opt/shared/a": true, "opt/shared/a": false},
		"../beside/[id].js": {"../beside/[id].js": true, "beside/[id].js": false},
		".":                 {"a": true, "/opt/a": false},
	} {
		b := book(t, workspace, "deny tool.write("+pattern+")")
		for path, want := range paths {
			must.Equal(t, pattern+" denies "+path, b.JudgeCall(write("/elsewhere", path)).Effect == rules.Deny, want)
		}
	}
	b := book(t, workspace, "ask tool.write", "allow tool.write(./link/*)")
	must.Equal(t, "a write through an allowed link", b.JudgeCall(write("link/a")).Effect, rules.Ask)
}

func TestAlwaysCoversItsPatternAndNoMore(t *testing.T) {
	b := book(t, "/work", "ask exec.shell", "ask tool.write", "ask mcp.call", "ask exec.shell(go test -race *)")
	consent := func(call native.ToolCall, want string) {
		t.Helper()
		v := b.JudgeCall(call)
		must.Equal(t, "the offer", fmt.Sprint(v.Always), want)
		b.Consent(v.Always)
		must.Equal(t, "passing afterwards", b.JudgeCall(call).Consented, len(v.Always) > 0)
	}
	consent(shell("go test ./a && go test ./b; rm 'a b'"), "[exec.shell(go test *) exec.shell(rm 'a b')]")
	expect(t, b, rules.Allow, "go test ./...")
	expect(t, b, rules.Ask, "go build", "rm 'a b' c", "go test -race .", "go test $X")
	consent(shell("go test -race ."), "[exec.shell(go test -race *)]")
	consent(shell("go vet $X"), "[]")
	consent(shell("rm *"), "[]")
	consent(write("src/a.go"), "[tool.write(./src/*)]")
	must.Equal(t, "another folder", b.JudgeCall(write("a.go")).Effect, rules.Ask)
	consent(native.ToolCall{Action: wire.CallMCP, Tool: "db__query"}, "[mcp.call(db__query)]")
}

func TestConnections(t *testing.T) {
	b := book(t, "/work", "allow net.connect(*.example.test)", "ask net.connect(*.example.test:22)", "deny net.connect(paste.example.test)")
	for to, want := range map[netgate.Destination]rules.Effect{
		{Host: "a.example.test", Port: 443}:     rules.Allow,
		{Host: "a.example.test", Port: 22}:      rules.Ask,
		{Host: "paste.example.test", Port: 443}: rules.Deny,
		{Host: "other.test", Port: 443}:         rules.Ask,
	} {
		must.Equal(t, to.String(), b.JudgeConnection(native.Connection{To: to}).Effect, want)
	}
}

func TestAServersEntryTakesThePlaceOfTheAllows(t *testing.T) {
	list := func(text string) []rules.Rule { return must.Value(rules.ParseList(text))(t) }
	lists := rules.Lists{Allow: list("net.connect(tools.test)"), Ask: list("net.connect,net.connect(asked.test)"), Deny: list("net.connect(denied.test)")}
	open := rules.New("/work", lists)
	lists.RefuseUnlisted = true
	closed := rules.New("/work", lists)
	for _, c := range []struct {
		host         string
		listed       bool
		open, closed rules.Effect
	}{
		{"own.test", true, rules.Allow, rules.Allow},
		{"asked.test", true, rules.Ask, rules.Ask},
		{"denied.test", true, rules.Deny, rules.Deny},
		{"tools.test", false, rules.Ask, rules.Deny},
	} {
		connection := native.Connection{To: netgate.Destination{Host: c.host, Port: 443}, Server: "s", Listed: c.listed}
		must.Equal(t, c.host, open.JudgeConnection(connection).Effect, c.open)
		must.Equal(t, c.host+", with nobody to ask", closed.JudgeConnection(connection).Effect, c.closed)
	}
}

func TestABadRuleIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"shell(git *)":              "ACTION is one of",
		"2":                         "ACTION is one of",
		"exec.shell(git *":          "closing bracket",
		"exec.shell()":              "with a pattern",
		"exec.shell(curl * | sh)":   "one command",
		"exec.shell(echo $HOME)":    "one command",
		"exec.shell(echo 'a)":       "must read as a shell command",
		"exec.stop(1)":              "takes no pattern",
		"tool.read(~/.ssh)":         "whole path",
		"tool.read(*.{a,b})":        "only wildcards",
		"net.connect(https://a.b)":  "not a URL",
		"exec.shell,":               "ACTION is one of",
		strings.Repeat("long", 300): "at most 1024 bytes",
	} {
		_, err := rules.ParseList(text)
		must.Contain(t, fmt.Sprint(err), want)
	}
	list := must.Value(rules.ParseList("Exec.Shell, tool.write,exec.shell(cut -d, *)"))(t)
	must.Equal(t, "the list", fmt.Sprint(list), "[exec.shell tool.write exec.shell(cut -d, *)]")
}

func FuzzAnyCommandIsJudged(f *testing.F) {
	for _, seed := range []string{"a=(1) b[0]=2 c", "declare -x a", "find -exec", "xargs", "sh -c", "> ''", "a ${!b*} <&-", "x=''"} {
		f.Add(seed)
	}
	b := book(f, "/work", "ask exec.shell", "deny exec.shell(git push *)")
	f.Fuzz(func(t *testing.T, command string) {
		if b.JudgeCall(shell(command)).Effect == rules.Allow {
			t.Errorf("%q passes, though no rule allows anything", command)
		}
		_, _ = rules.Parse("exec.shell(" + command + ")") // It must not panic.
	})
}

func BenchmarkJudge(b *testing.B) {
	rules := book(b, "/work", "ask exec.shell", "allow exec.shell(go test *)", "deny exec.shell(git push *)", "deny tool.write(.env)")
	for _, commands := range []int{1, 100, 1000} {
		call := shell(strings.Repeat("timeout 60 go test -v ./... > out.log 2>&1\n", commands))
		b.Run(fmt.Sprint(commands), func(b *testing.B) {
			for b.Loop() {
				rules.JudgeCall(call)
			}
		})
	}
}
