package main

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/agenthost/agenthost/cmd/internal/settings"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
)

// memoryFlags say what a stack takes from earlier starts.
type memoryFlags struct {
	New    bool     `help:"Start another conversation."`
	Forget []string `placeholder:"NAME" help:"Clear a setting that the conversation remembers, such as deny or max-tool-calls, or all."`

	settled settlement
}

// settlement is what [parse] made of a stack's flags, its conversation's memory and the config file.
type settlement struct {
	schema settings.Schema
	// typed names the first flag on the command line that describes a stack.
	typed string
	// stored holds beside the command line. memory is what the conversation knows from now on, secrets included.
	stored, memory settings.Layer
	// id names the conversation. On a server it is known, as is memory, once the session has been found.
	id string
	// unused names the config file's settings that are the operator's, on a server.
	unused []string
	// recalled is the local conversation, unless the command uses none.
	recalled *stack.Conversation
	// inherited is another conversation's record, if this one starts from its settings.
	inherited stack.Record
	// joining is set if the stack runs already. Its settings may then name variables that this process lacks.
	joining bool
}

// failure is an error of [parse] that is not the fault of the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// placedCommand is any that has dirFlags.
type placedCommand interface{ place() *dirFlags }

// stackCommand is any that has stackFlags.
type stackCommand interface{ flags() *stackFlags }

func (f *stackFlags) flags() *stackFlags { return f }

func selected[T any](parsed *kong.Context) (command T, ok bool) {
	if node := parsed.Selected(); node != nil {
		command, ok = node.Target.Addr().Interface().(T)
	}
	return command, ok
}

// parse reads a command line. For a command on a conversation it does so twice: first to learn
// the conversation, and then with the stored settings in front, so that they pass the checks of a flag.
// The memory of previous, if there is one, takes the place of the conversation's.
func parse(args []string, out *console, previous *stackFlags) (parsed *kong.Context, stored settings.Layer, err error) {
	schema := settings.NewSchema(newParser[stackFlags](out).Model.Flags)
	// The second reading reports a fault, or prints the help.
	traced, given, err := schema.Trace(newParser[cli](out, args...), args)
	if err == nil && traced.Selected() != nil && !asksForText(traced) {
		if stored, err = storedSettings(schema, traced, given, previous); err != nil {
			return nil, nil, err
		}
		args = slices.Concat(args[:1], stored.Args(), args[1:])
	}
	if parsed, err = newParser[cli](out, args...).Parse(args); err != nil {
		return nil, nil, stored.Explain(err)
	}
	placed, ok := selected[placedCommand](parsed)
	if !ok {
		return parsed, nil, nil
	}
	if command, ok := selected[stackCommand](parsed); ok {
		first, _ := selected[stackCommand](traced)
		command.flags().conversation, command.flags().settled = first.flags().conversation, first.flags().settled
	} else {
		placed.place().choose(useOf(parsed), false)
	}
	return parsed, stored, stored.Explain(placed.place().locate(parsed))
}

// storedSettings are those that hold beside the command line.
func storedSettings(schema settings.Schema, traced *kong.Context, given settings.Layer, previous *stackFlags) (settings.Layer, error) {
	placed, ok := selected[placedCommand](traced)
	if !ok {
		return nil, nil
	}
	from, err := placed.place().readSources(schema, traced, given)
	command, starts := selected[stackCommand](traced)
	if err != nil || !starts {
		return settings.Layer{"server": from.Config["server"]}, err
	}
	if err := command.flags().settle(schema, traced, from, previous); err != nil || command.flags().settled.joining {
		return nil, err
	}
	return command.flags().settled.stored, nil
}

func asksForText(traced *kong.Context) bool {
	return slices.ContainsFunc(traced.Path, func(step *kong.Path) bool {
		return step.Flag != nil && (step.Flag.Name == "help" || step.Flag.Name == "version")
	})
}

// settle chooses the conversation and resolves the settings. f has only what was typed.
func (f *stackFlags) settle(schema settings.Schema, traced *kong.Context, from settings.Sources, previous *stackFlags) (err error) {
	how, s, given := useOf(traced), &f.settled, from.Given
	if f.New && f.Session != "" {
		return errors.New("give --new or --session, not both")
	}
	if f.Server != "" {
		return f.settleOnServer(schema, traced, from, previous)
	}
	s.schema, s.typed = schema, firstStackFlag(traced, "server")
	if f.choose(how, f.New); how != usesNone {
		c, err := f.conversation()
		if err = cmp.Or(err, c.Unreadable); err != nil {
			return failure{err}
		}
		s.id, s.recalled, s.joining, from.Memory = c.ID, &c, how == usesEither && previous == nil && c.Dir.IsRunning(), settings.Recall(c.Settings)
	}
	if f.Scripted {
		given["model-url"] = []settings.Value{{}}
	}
	if previous != nil {
		from.Memory = previous.settled.memory
	} else if f.New && s.recalled != nil && given["model-url"] == nil && from.Config["model-url"] == nil {
		s.inherited = lastWithModel(s.recalled.Home)
		from.Memory = settings.Recall(s.inherited.Settings)
	}
	if from.Memory, err = schema.Forget(from.Memory, f.Forget); err != nil {
		return err
	}
	s.stored, s.memory = schema.Resolve(from)
	return nil
}

// lastWithModel finds the settings for a new conversation that would otherwise get the scripted
// model, among real ones. The rules come with the model, which must not run with fewer than before.
func lastWithModel(home stack.Home) stack.Record {
	all, _ := home.Conversations() // The start reports a folder that cannot be read.
	for _, c := range all {
		if c.Unreadable == nil && c.Settings["model-url"] != nil {
			return c.Record
		}
	}
	return stack.Record{}
}

// firstStackFlag names a flag that was given and describes a stack. Those are in groups of their own.
func firstStackFlag(traced *kong.Context, except ...string) string {
	for _, step := range traced.Path {
		if flag := step.Flag; flag != nil && !slices.Contains(except, flag.Name) &&
			(flag.Name == "forget" || flag.Group != nil && flag.Group.Key != traced.Selected().Group.Key) {
			return flag.Name
		}
	}
	return ""
}

// given names the first flag on the command line that describes a stack, or is "".
func (f *stackFlags) given() string { return f.settled.typed }

// next returns the flags of a later stack in this process: this one's, with args as if they were typed at a new start.
// With --new, the conversation is another and the settings stay. It starts nothing.
func (f *stackFlags) next(args ...string) (*stackFlags, error) {
	line := f.line("chat")
	if !slices.Contains(args, "--new") {
		line = append(line, "--session="+f.settled.id)
	}
	if f.Scripted && !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--model-url") }) {
		line = append(line, "--scripted")
	}
	parsed, _, err := parse(append(line, args...), &console{io.Discard, io.Discard}, f)
	if err != nil {
		return nil, err
	}
	command, _ := selected[stackCommand](parsed)
	return command.flags(), nil
}

// line begins the command line of another command in the same place.
func (f *dirFlags) line(command string) []string {
	return []string{command, "--dir=" + f.Dir, "--workspace=" + f.Workspace, "--server=" + f.Server}
}

// requireSettled refuses flags that lack the stored settings: the stack that was to be joined has ended meanwhile.
func (f *stackFlags) requireSettled() error {
	if f.settled.joining {
		return errors.New("the conversation was just stopping; try again")
	}
	return nil
}

func (f *stackFlags) memory() *stack.Memory {
	s := &f.settled
	if s.recalled == nil {
		return nil
	}
	stored, withheld := s.schema.Store(s.memory, mayBeSecret)
	return &stack.Memory{Conversation: *s.recalled, Settings: stored, Withheld: withheld, Inherited: s.inherited, Scripted: f.Scripted}
}

// mayBeSecret reports whether a flag's text holds a value itself, and not just the name of a variable.
func mayBeSecret(flag, text string) bool {
	switch flag {
	case "env":
		return strings.Contains(text, "=")
	case "model-header":
		return !terms.HasVariable(text)
	case "model-url":
		_, query, _ := strings.Cut(text, "?")
		parameters, err := url.ParseQuery(query)
		return err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(parameters)), func(name string) bool { return name != "api-version" })
	default:
		return false
	}
}
