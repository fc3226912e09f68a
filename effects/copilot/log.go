package copilot

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

// deliveryGrace is how long an event that is already in the file may take to
// arrive over the SDK's connection.
const deliveryGrace = time.Second

// maxLineBytes holds the largest answer twice, even if every character is escaped.
const maxLineBytes = 16 * wire.MaxAnswerBytes

var errTampered = errors.New("it does not match the session's events")

// eventLog is the runtime's events.jsonl, which any shell command can write.
// Nothing is taken from it. It is checked because the runtime may read it again,
// so a session whose log was changed cannot be trusted with another turn.
//
// The host creates the file and keeps it open, so it never follows a link or
// opens a FIFO that was put in its place.
type eventLog struct {
	file *os.File

	// These belong to Send and ReadLog, which do not overlap.
	offset  int64        // how much of the file has been checked
	checked maphash.Hash // of those bytes
	suspect bool         // a shell has run since

	mu        sync.Mutex
	expected  []witness
	delivered chan struct{}
}

// createLog writes the log that the runtime is to resume a session from.
func createLog(sessionsDir, sessionID string, content []byte) (*eventLog, error) {
	file, err := createFile(filepath.Join(sessionsDir, sessionID), content)
	if err != nil {
		return nil, err
	}
	l := &eventLog{file: file, delivered: make(chan struct{}, 1)}
	l.advance(content)
	return l, nil
}

func createFile(dir string, content []byte) (*os.File, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "events.jsonl"), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(content); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (l *eventLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Close()
}

// replace begins the file anew. The runtime must have left the session. It is
// about to read its directory again, so that is made anew too.
func (l *eventLog) replace(content []byte) error {
	dir := filepath.Dir(l.file.Name())
	if err := files.RemoveTree(dir); err != nil {
		return err
	}
	file, err := createFile(dir, content)
	if err != nil {
		return err
	}
	l.offset, l.suspect = 0, false
	l.checked.Reset()
	l.advance(content)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file, file, l.expected = file, l.file, nil
	return file.Close()
}

// expect notes an event that the SDK delivered.
func (l *eventLog) expect(event sdk.SessionEvent) {
	w, ok := witnessOf(event)
	if !ok {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected = append(l.expected, w)
	signal(l.delivered)
}

// check compares the file with the events that were delivered.
func (l *eventLog) check(ctx context.Context, flush func(context.Context) error) error {
	due := l.pending()
	if err := l.checkPast(); err != nil {
		return err
	}
	if err := flush(ctx); err != nil {
		return err
	}
	if err := l.checkGain(ctx); err != nil {
		return err
	}
	if left := l.pending(); len(left) > 0 && slices.Contains(due, left[0]) {
		return fmt.Errorf("%w: it ends early", errTampered)
	}
	l.suspect = false
	return nil
}

// pending returns the events that have yet to be found in the file.
func (l *eventLog) pending() []witness {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.expected), witness.optional)
}

// checkPast looks for changes to what was already read. Only a shell can make
// them, so only its turns pay for a pass over the file, at the speed of memory.
func (l *eventLog) checkPast() error {
	held, err := l.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Lstat(l.file.Name()); err != nil || !os.SameFile(held, named) {
		return fmt.Errorf("%w: the file was replaced", errTampered)
	}
	if !l.suspect {
		return nil
	}
	var now maphash.Hash
	now.SetSeed(l.checked.Seed())
	if _, err := io.Copy(&now, io.NewSectionReader(l.file, 0, l.offset)); err != nil {
		return err
	}
	if now.Sum64() != l.checked.Sum64() {
		return fmt.Errorf("%w: earlier lines were rewritten", errTampered)
	}
	return nil
}

func (l *eventLog) checkGain(ctx context.Context) error {
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(io.NewSectionReader(l.file, l.offset, max(info.Size()-l.offset, 0)))
	lines.Buffer(nil, maxLineBytes)
	lines.Split(completeLines)
	for lines.Scan() {
		if err := l.checkLine(ctx, lines.Bytes()); err != nil {
			return err
		}
		l.advance(lines.Bytes())
	}
	return lines.Err()
}

// completeLines leaves a line that is still being written for the next read.
func completeLines(data []byte, _ bool) (int, []byte, error) {
	if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
		return end, data[:end], nil
	}
	return 0, nil, nil
}

func (l *eventLog) advance(content []byte) {
	l.offset += int64(len(content))
	_, _ = l.checked.Write(content) // A hash takes any write.
}

func (l *eventLog) checkLine(ctx context.Context, line []byte) error {
	var event sdk.SessionEvent
	if event.UnmarshalJSON(line) != nil {
		return fmt.Errorf("%w: a line is not an event", errTampered)
	}
	if found, ok := witnessOf(event); ok && l.nextExpected(ctx, event.ID) != found {
		return fmt.Errorf("%w: the runtime delivered no such %s event", errTampered, found.kind)
	}
	return nil
}

// nextExpected takes the witness that the line with this ID has to match. It is
// zero if no event is delivered in time.
func (l *eventLog) nextExpected(ctx context.Context, id string) witness {
	for {
		l.mu.Lock()
		if i := slices.IndexFunc(l.expected, func(w witness) bool { return w.id == id || !w.optional() }); i >= 0 {
			next := l.expected[i]
			l.expected = l.expected[i+1:]
			l.mu.Unlock()
			return next
		}
		l.mu.Unlock()
		select {
		case <-l.delivered:
		case <-time.After(deliveryGrace):
			return witness{}
		case <-ctx.Done():
			return witness{}
		}
	}
}
