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

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/spec/wire"
)

// pollMilliseconds is how soon a read notices that it is no longer wanted.
const pollMilliseconds = 50

// Keyboard reads a person's lines from a terminal, or a script's from a pipe.
// It reads only while asked to, so no key goes to a question that is over.
type Keyboard struct {
	source *source
	keys   *bufio.Reader
	// editor is nil unless both input and output are a terminal.
	editor *editor
	// echoed tells whether the terminal showed the end of the last answer's line.
	echoed bool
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

// discardTyped drops what was typed before a question was there to be read.
func (k *Keyboard) discardTyped() {
	if k.editor != nil {
		_ = unix.IoctlSetInt(k.source.fd, unix.TCFLSH, unix.TCIFLUSH)
		k.keys.Reset(k.source)
	}
}

// confirm takes anything but a yes for a no, and more than a bare no for its reason. The end of a script's input is nobody's answer.
func (k *Keyboard) confirm(ctx context.Context, offered []wire.Consent) answer {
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

// Interruptible reads file until ctx ends, and then fails with the cause.
func Interruptible(ctx context.Context, file *os.File) io.Reader {
	return &source{ctx, int(file.Fd()), file}
}

// source is a file whose reads end with a context. Stdin has no deadlines,
// and making it non-blocking would change it for the shell too.
type source struct {
	ctx  context.Context
	fd   int
	file *os.File
}

func (s *source) Read(buffer []byte) (int, error) {
	for s.ctx.Err() == nil {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, pollMilliseconds)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		if ready > 0 {
			return s.file.Read(buffer)
		}
	}
	return 0, context.Cause(s.ctx)
}
