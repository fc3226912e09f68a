package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/inspector"
	"github.com/agenthost/agenthost/cmd/internal/owners"
)

// slashCommand is something that the chat does itself.
type slashCommand struct {
	name, arguments, help string
	run                   func(c *chat, ctx context.Context, args []string) error
}

// slashCommands is a function, since /help reads the list that it is in.
func slashCommands() []slashCommand {
	return []slashCommand{
		{"/help", "", "Show this.", (*chat).help},
		{"/new", "", "Start another conversation, with the same settings.", (*chat).startAfresh},
		{"/model", "[NAME] [FLAGS]", "Show the model, or go on with another.", (*chat).model},
		{"/diff", "[TURN]", "Show the last changes to files, or a turn's.", delegate("diff")},
		{"/undo", "[TURN]", "Take them back.", delegate("undo")},
		{"/usage", "", "Show what the conversation has used.", (*chat).usage},
		{"/exit", "", "Leave.", func(*chat, context.Context, []string) error { return io.EOF }},
	}
}

// helpFlag matches those at which kong would end the process.
var helpFlag = regexp.MustCompile(`^(-h|--help|--version)`)

const keysHelp = `
Alt-Enter, or \ at the end of a line, starts another. A paste is one message.
Up and Down recall earlier messages, and Tab completes a command.
Ctrl-C cancels a turn or clears the line. Ctrl-D leaves.
A message may begin with a path such as /etc/hosts. For /tmp, type \/tmp.`

func commandNames() (names []string) {
	for _, command := range slashCommands() {
		names = append(names, command.name)
	}
	return names
}

// readLine returns either the words of a command, known or not, or a prompt. A second slash makes the first word a path.
func readLine(text string) (words []string, prompt string) {
	words = strings.Fields(text)
	name, slashed := strings.CutPrefix(words[0], "/")
	top, _, nested := strings.Cut(name, "/")
	switch {
	case strings.HasPrefix(words[0], `\/`):
		return nil, strings.Replace(text, `\`, "", 1)
	case !slashed, strings.HasPrefix(name, "*"), nested && !slices.Contains(commandNames(), "/"+top):
		return nil, text
	default:
		return words, ""
	}
}

func (c *chat) obey(ctx context.Context, name string, args []string) error {
	if name == "/quit" {
		name = "/exit"
	}
	for _, command := range slashCommands() {
		switch {
		case !strings.EqualFold(name, command.name):
		case command.arguments == "" && len(args) > 0:
			return fmt.Errorf("%s takes nothing after it, and nothing was sent", command.name)
		case slices.ContainsFunc(args, helpFlag.MatchString):
			return c.help(ctx, nil)
		default:
			return command.run(c, ctx, args)
		}
	}
	return fmt.Errorf(`there is no command %.60s, and nothing was sent. /help lists them; to send a message that begins with /, put \ before it`, name)
}

func (c *chat) help(context.Context, []string) error {
	var text strings.Builder
	for _, command := range slashCommands() {
		fmt.Fprintf(&text, "%-22s %s\n", command.name+" "+command.arguments, command.help)
	}
	return c.out.print(text.String() + keysHelp)
}

func (c *chat) startAfresh(context.Context, []string) (err error) {
	c.next, err = c.flags.next("--new")
	return err
}

func (c *chat) model(ctx context.Context, args []string) (err error) {
	switch {
	case len(args) == 0:
		return report(ctx, c.out, reportFlags{dirFlags: c.flags.dirFlags}, conversation.Status, func(status inspector.Report) string { return status.Model })
	case c.flags.settled.joining:
		return errors.New("the model is chosen by the agentctl that this chat has joined; restart that one, or begin with /new")
	case !strings.HasPrefix(args[0], "-"):
		args[0] = "--model=" + args[0]
	}
	c.next, err = c.flags.next(args...)
	return err
}

// usage leaves out the list of turns, which would push the totals off the screen.
func (c *chat) usage(ctx context.Context, _ []string) error {
	return report(ctx, c.out, reportFlags{dirFlags: c.flags.dirFlags}, conversation.Usage, func(usage owners.UsageReport) string {
		usage.Turns = nil
		return describeUsage(usage)
	})
}

// delegate runs a command of agentctl on the chat's conversation.
func delegate(name string) func(*chat, context.Context, []string) error {
	return func(c *chat, ctx context.Context, args []string) error {
		f := c.flags
		parsed, _, err := parse(slices.Concat(f.line(name), []string{"--session=" + f.settled.id}, args), c.out, nil)
		if err != nil {
			return err
		}
		parsed.BindTo(ctx, (*context.Context)(nil))
		return parsed.Run(c.out)
	}
}
