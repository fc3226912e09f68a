package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/agenthost/agenthost/cmd/internal/remote"
	"github.com/agenthost/agenthost/cmd/internal/settings"
	"github.com/agenthost/agenthost/cmd/internal/stack"
)

// usersSettings are those that hold on a server. All others are its operator's.
var usersSettings = []string{"server", "deny", "ask", "max-tokens", "max-cost"}

// readSources returns the settings that were typed, and those of the config file if the command depends on it. f has only what was typed.
func (f *dirFlags) readSources(schema settings.Schema, traced *kong.Context, given settings.Layer) (from settings.Sources, err error) {
	from.Given = given
	placed := f.Dir != "" || given["server"] != nil
	// Such a workspace is refused when the stack opens, after the other faults that it may have.
	if _, starts := selected[stackCommand](traced); starts && stack.RequireConfigOutside(f.Workspace) == nil || !starts && !placed {
		from.Config, err = schema.ReadConfig(stack.ConfigFile())
	}
	if placed || useOf(traced) == usesNone {
		delete(from.Config, "server")
	}
	for _, configured := range from.Config["server"] {
		f.Server = configured.Text
	}
	return from, err
}

// settleOnServer is [stackFlags.settle] with --server.
func (f *stackFlags) settleOnServer(schema settings.Schema, traced *kong.Context, from settings.Sources, previous *stackFlags) error {
	if f.Forget != nil {
		return errors.New("--forget does not work with --server, where a session's rules and limits cannot change; start another with --new")
	}
	if name := firstStackFlag(traced, usersSettings...); name != "" {
		return fmt.Errorf("--%s is for the server's operator to set; with --server you can only narrow their terms, by --deny, --ask, --max-tokens and --max-cost", name)
	}
	for _, name := range slices.Sorted(maps.Keys(from.Config)) {
		if !slices.Contains(usersSettings, name) {
			f.settled.unused = append(f.settled.unused, name)
			delete(from.Config, name)
		}
	}
	if previous != nil {
		from.Memory = previous.settled.memory
	}
	f.settled.stored, _ = schema.Resolve(from)
	return nil
}

// locate sets the command's venue.
func (f *dirFlags) locate(parsed *kong.Context) error {
	switch {
	case f.Server == "":
		f.venue = local{f}
		return nil
	case parsed.Selected().Tag.Has("local"):
		return fmt.Errorf("%s works only on this machine, not with --server; `--server=` with no address chooses this machine", parsed.Selected().Name)
	case f.Dir != "":
		return errors.New("give --dir or --server, not both")
	}
	server, err := remote.Open(f.Server)
	f.venue = &hosted{Server: server, name: f.Session, workspace: f.Workspace}
	return err
}

// hideServer keeps --server out of the help of the commands that refuse it.
func hideServer(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		for _, flag := range command.Flags {
			flag.Hidden = flag.Hidden || flag.Name == "server" && command.Tag.Has("local")
		}
	}
	return nil
}
