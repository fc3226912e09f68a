package progress

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/agenthost/agenthost/cmd/internal/console/piped"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/spec/wire"
)

// Keyboard reads a person's lines from a terminal, or a script's from a pipe.
// It reads only while asked to, so no key goes to a question that is over.
type Keyboard struct {
	source *source
	keys   *bufio.Reader
	// editor is nil unless both input and output are a terminal.
	editor *editor
	// echoed tells whether the terminal showed the end of the last answer's line.
	echoed bool
	hushed bool
}

// NewKeyboard reads from in, and shows the line being edited on out.
func NewKeyboard(in *os.File, out io.Writer) *Keyboard {
	k := &Keyboard{source: &source{fd: int(in.Fd()), file: in}}
	k.keys = bufio.NewReader(k.source)
	if terminal.Is(in) && terminal.Is(out) {
		k.editor = newEditor(k.keys, out)
	}
	return k
}

// Offer gives the editor earlier messages for the arrow keys, and commands for Tab.
func (k *Keyboard) Offer(history *History, commands []string) {
	if k.editor != nil {
		k.editor.terminal.History, k.editor.commands = recall{history}, commands
	}
}

// Hush keeps what is typed during a turn from running into its text, except at a question. The keys wait for the next prompt.
func (k *Keyboard) Hush() (undo func()) {
	k.hushed = k.editor != nil
	k.echo(false)
	return func() {
		k.echo(true)
		k.hushed = false
	}
}

func (k *Keyboard) echo(on bool) {
	if modes, err := unix.IoctlGetTermios(k.source.fd, unix.TCGETS); err == nil && k.hushed {
		if modes.Lflag &^= unix.ECHO; on {
			modes.Lflag |= unix.ECHO
		}
		_ = unix.IoctlSetTermios(k.source.fd, unix.TCSETS, modes) // At worst the screen is untidy.
	}
}

// Prompt returns the next message. It fails with io.EOF when there are no more.
func (k *Keyboard) Prompt(ctx context.Context) (_ string, err error) {
	k.source.ctx = ctx
	if k.editor == nil {
		return k.readLine()
	}
	cooked, err := term.MakeRaw(k.source.fd)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(k.source.fd, cooked)) }()
	width, height, _ := term.GetSize(k.source.fd)
	return k.editor.read(width, height)
}

// readLine keeps no more of a line than it takes to refuse it as too long.
func (k *Keyboard) readLine() (string, error) {
	var line []byte
	for {
		piece, more, err := k.keys.ReadLine()
		if len(line) <= wire.MaxPromptBytes {
			line = append(line, piece...)
		}
		if !more {
			return strings.TrimPrefix(string(line), "\uFEFF"), err
		}
	}
}

// discardTyped drops what was typed before a question was there to be read, and shows what is typed from now on.
func (k *Keyboard) discardTyped() {
	if k.editor != nil {
		_ = unix.IoctlSetInt(k.source.fd, unix.TCFLSH, unix.TCIFLUSH)
		k.keys.Reset(k.source)
		k.echo(true)
	}
}

// confirm takes anything but a yes for a no, and more than a bare no for its reason. The end of a script's input is nobody's answer.
func (k *Keyboard) confirm(ctx context.Context, offered []wire.Consent) answer {
	defer k.echo(false)
	k.source.ctx = ctx
	line, err := k.readLine()
	k.echoed = k.editor != nil && err == nil
	if err != nil {
		k.discardTyped() // Half an answer is not the start of the next message.
	}
	switch consent, known := consents[strings.ToLower(strings.TrimSpace(line))]; {
	case err != nil && k.editor == nil:
		return answer{consent: wire.ConsentUnattended}
	case err == nil && !known:
		return answer{wire.ConsentNo, wire.Abridge(line)}
	case err == nil && slices.Contains(offered, consent):
		return answer{consent: consent}
	default:
		return answer{consent: wire.ConsentNo}
	}
}

var consents = map[string]wire.Consent{
	"y": wire.ConsentOnce, "yes": wire.ConsentOnce, "once": wire.ConsentOnce, "a": wire.ConsentAlways, "always": wire.ConsentAlways,
	"n": wire.ConsentNo, "no": wire.ConsentNo,
}

// source is a file that is read under the context of the latest question.
type source struct {
	ctx  context.Context
	fd   int
	file *os.File
}

func (s *source) Read(buffer []byte) (int, error) { return piped.Reader(s.ctx, s.file).Read(buffer) }
