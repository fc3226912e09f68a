package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agenthost/agenthost/cmd/internal/console/piped"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/effects/attachment"
	"github.com/agenthost/agenthost/spec/wire"
)

// stdinPatience is how long a pipe may be silent that is no program's output.
const stdinPatience = 3 * time.Second

// promptFlags are what a turn is given.
type promptFlags struct {
	Text   string   `arg:"" help:"The prompt, up to 256 KiB, or - to read it from stdin. Piped input is added to it."`
	Stdin  *bool    `negatable:"" help:"Wait for piped input however long it takes, or ignore it. Default: wait if a program writes to the pipe."`
	Attach []string `placeholder:"FILE" sep:"none" help:"Show the model a PNG, JPEG, GIF or WebP image. May be repeated, up to 20 images and 16 MiB."`
}

// text returns the prompt, with any piped input between <stdin> and </stdin>. It refuses a bad one before anything is started.
func (p *promptFlags) text(ctx context.Context, out *console) (string, error) {
	if p.Text == "-" {
		text, err := readStdin(ctx)
		return text, cmp.Or(err, wire.ValidatePrompt(text))
	}
	if err := wire.ValidatePrompt(p.Text); err != nil {
		return "", err
	}
	input, err := p.input(ctx, out)
	if err != nil || strings.TrimSpace(input) == "" {
		return p.Text, err
	}
	if strings.ContainsRune(input, 0) {
		return "", errors.New("stdin holds binary data; give an image with --attach, or use --no-stdin")
	}
	// A log has colours, and a diff the bytes of any encoding, which a prompt cannot hold.
	input = strings.TrimSuffix(terminal.Clean(ansi.Strip(strings.ToValidUTF8(input, "\uFFFD"))), "\n")
	out.note("Added %d bytes from stdin to the prompt.", len(input))
	text := p.Text + "\n\n<stdin>\n" + input + "\n</stdin>"
	return text, wire.ValidatePrompt(text)
}

// input returns what stdin holds beside a prompt.
func (p *promptFlags) input(ctx context.Context, out *console) (string, error) {
	info, err := os.Stdin.Stat()
	switch {
	case p.Stdin != nil && *p.Stdin:
		return readStdin(ctx)
	case p.Stdin != nil, err != nil, info.Mode()&fs.ModeDevice != 0:
		return "", nil
	}
	done := out.working("Waiting for stdin (--no-stdin skips it)")
	if !piped.Expected(ctx, os.Stdin, stdinPatience) {
		done()
		out.note("Nothing writes to stdin, so the prompt goes without it. --stdin waits for it, and --no-stdin saves %s.", stdinPatience)
		return "", nil
	}
	defer done()
	return readStdin(ctx)
}

func readStdin(ctx context.Context) (string, error) {
	stdin := transform.NewReader(piped.Reader(ctx, os.Stdin), unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(stdin, wire.MaxPromptBytes+1))
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("reading stdin: %w", err))
	}
	if len(text) > wire.MaxPromptBytes {
		return "", wire.Errorf(wire.CodeA2AMessageInvalid, "stdin holds more than the limit of %d bytes; save it in the workspace, and name the file", wire.MaxPromptBytes)
	}
	return string(text), nil
}

// readImages refuses what the host would. It passes on the files' names, but not where they are.
func readImages(ctx context.Context, paths []string) (files []wire.AttachedFile, _ error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(io.LimitReader(piped.Reader(ctx, file), wire.MaxAttachmentBytes+1))
		files = append(files, wire.AttachedFile{Name: strings.ToValidUTF8(filepath.Base(path), "?"), Bytes: content})
		if err := cmp.Or(err, file.Close(), wire.ValidateAttachments(files)); err != nil {
			return nil, err
		}
	}
	return files, attachment.Identify(files)
}
