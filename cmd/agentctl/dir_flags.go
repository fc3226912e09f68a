package main

import (
	"sync"

	"github.com/alecthomas/kong"

	"github.com/agenthost/agenthost/cmd/internal/stack"
)

// use says how a command relates to a conversation. By default it takes the latest, and starts or reads it.
type use string

const (
	// usesRunning commands can only talk to a running stack, and so prefer a conversation that has one.
	usesRunning use = "running"
	// usesEither commands join a running stack, or else start one.
	usesEither use = "either"
	// usesNone commands take the flags of a stack, but leave all conversations alone.
	usesNone use = "none"
)

func useOf(parsed *kong.Context) use { return use(parsed.Selected().Tag.Get("uses")) }

// dirFlags choose the conversation. Every command that touches one has them.
type dirFlags struct {
	Dir       string `placeholder:"DIR" help:"Folder that holds the conversations. Default: the workspace's own, under ~/.local/state/agenthost."`
	Workspace string `placeholder:"DIR" default:"." help:"Folder that the agent works in. Default: the current one."`
	Session   string `placeholder:"ID" help:"The conversation, as agentctl sessions lists it. Default: the latest."`
	Server    string `group:"Server" keep:"config" placeholder:"URL" help:"Work on an agentfleet server, with your token in AGENTHOST_TOKEN and any private certificate authority in AGENTHOST_CA_FILE."`

	venue venue
	// conversation is the local one. It chooses once, since another process may make a different one the latest at any time.
	conversation func() (stack.Conversation, error)
}

// place lets [parse] reach the flags in any command.
func (f *dirFlags) place() *dirFlags { return f }

func (f *dirFlags) choose(how use, fresh bool) {
	f.conversation = sync.OnceValues(func() (stack.Conversation, error) {
		home, err := f.home()
		switch {
		case err != nil:
			return stack.Conversation{}, err
		case fresh:
			return home.New(), nil
		case f.Session != "":
			return home.Find(f.Session)
		default:
			return home.Latest(how == usesRunning)
		}
	})
}

func (f *dirFlags) home() (stack.Home, error) {
	dir, err := stack.ResolveDir(f.Dir, f.Workspace)
	return stack.Home(dir), err
}

// dir is the conversation's state folder.
func (f *dirFlags) dir() (stack.Dir, error) {
	c, err := f.conversation()
	return c.Dir, err
}
