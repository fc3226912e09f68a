package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

type peersCmd struct {
	Modules string `arg:"" type:"existingdir" help:"The node_modules folder that has @openai/codex and @github/copilot."`
	Rounds  int    `default:"30" help:"Runs of each program."`
}

// peerPrompt has an agent run one shell command.
const peerPrompt = "Show the note."

// peer is a command line that starts a conversation, takes one turn, and exits.
type peer struct {
	name string
	line []string
}

// Run times whole commands, in a shuffled order. The first round is not kept: it fills each program's own caches.
func (c *peersCmd) Run(ctx context.Context, l *lab) error {
	if interfaces, err := net.Interfaces(); err != nil || slices.ContainsFunc(interfaces, reachesOut) {
		return errors.Join(errors.New("peers run only in a network namespace that has nothing but loopback, as `make bench-peers` does it"), err)
	}
	peers, err := c.peers(l)
	if err != nil {
		return err
	}
	home, workspace, err := l.preparePeers(ctx)
	if err != nil {
		return err
	}
	l.model.SetScript(showNote)
	times := make([]samples, len(peers))
	for range c.Rounds + 1 {
		for _, i := range rand.Perm(len(peers)) {
			if err := times[i].time(func() error { return l.runPeer(ctx, peers[i], home, workspace) }); err != nil {
				return err
			}
		}
	}
	results := table{{"One shell command, in a new conversation", "p50", "p90", "agentctl against it"}}
	for i, p := range peers {
		kept := times[i][1:]
		results.add(p.name, ms(kept.median()), ms(kept.percentile(90)), fmt.Sprintf("%.2f×", times[0][1:].median()/kept.median()))
	}
	results.print()
	return nil
}

func reachesOut(i net.Interface) bool {
	return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0
}

func (c *peersCmd) peers(l *lab) ([]peer, error) {
	native, _ := filepath.Glob(filepath.Join(c.Modules, "@openai/codex-linux-*/vendor/*/bin/codex")) // The pattern is well-formed.
	if len(native) != 1 {
		return nil, fmt.Errorf("%s has not one Codex binary", c.Modules)
	}
	codex := []string{"exec", "--sandbox", "workspace-write", peerPrompt}
	return []peer{
		{"`agentctl run`", []string{l.binary("agentctl"), "run", "--new", "--model-url", l.model.BaseURL(), "--model", scripted.Name, peerPrompt}},
		{"`codex exec`", append([]string{filepath.Join(c.Modules, ".bin/codex")}, codex...)},
		{"The same without npm's launcher", append(native, codex...)},
		{"`copilot -p`, whose sandbox is off by default", []string{filepath.Join(c.Modules, ".bin/copilot"), "--allow-all-tools", "--silent", "-p", peerPrompt}},
	}, nil
}

// codexConfig turns off what would wait five seconds for a network.
const codexConfig = `model = %q
model_provider = "own"
model_providers.own = { name = "own", base_url = %q }
analytics.enabled = false
features = { plugins = false, apps = false }
`

// preparePeers makes a home that points Codex at the scripted model, and a repository with one commit.
func (l *lab) preparePeers(ctx context.Context) (home, workspace string, _ error) {
	home, workspace = filepath.Join(l.root, "home"), filepath.Join(l.root, "workspace")
	config := fmt.Sprintf(codexConfig, scripted.Name, l.model.BaseURL())
	git := exec.CommandContext(ctx, "sh", "-c", commitAll)
	git.Dir = workspace
	return home, workspace, errors.Join(
		os.MkdirAll(filepath.Join(home, ".codex"), 0o700), os.WriteFile(filepath.Join(home, ".codex/config.toml"), []byte(config), 0o600),
		os.Mkdir(workspace, 0o700), os.WriteFile(filepath.Join(workspace, viewedFile), []byte(viewedText), 0o600), git.Run())
}

func (l *lab) runPeer(ctx context.Context, p peer, home, workspace string) error {
	var progress strings.Builder
	cmd := exec.CommandContext(ctx, p.line[0], p.line[1:]...)
	cmd.Dir, cmd.Stderr = workspace, &progress
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, install.EnvDir + "=" + l.runtimeDir,
		"COPILOT_PROVIDER_BASE_URL=" + l.model.BaseURL(), "COPILOT_MODEL=" + scripted.Name, "COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false",
	}
	answer, err := cmd.Output()
	if err != nil || strings.TrimSpace(string(answer)) != textTurn.answer {
		return errors.Join(fmt.Errorf("%s answered %.200q: %.1000s", p.name, answer, &progress), err)
	}
	return nil
}

// showNote calls the shell that the agent offers, and says "ok" only if that worked.
func showNote(r *scripted.Request) scripted.Reply {
	const command = "cat " + viewedFile
	switch {
	case len(r.Results) > 0 && strings.Contains(r.Results[0].Text, viewedText):
		return scripted.Say(textTurn.answer)
	case len(r.Results) > 0:
		return scripted.Say(r.Results[0].Text)
	case slices.Contains(r.Tools, "exec_command"):
		return scripted.Call("exec_command", scripted.Args{"cmd": command})
	default:
		return scripted.Bash(command)
	}
}
