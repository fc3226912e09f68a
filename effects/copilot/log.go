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
	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/copilot/meter"
	"github.com/agenthost/agenthost/effects/native"
)

// deliveryGrace is how long an event that is already in the file may take to
// arrive over the SDK's connection.
const deliveryGrace = time.Second

var errTampered = errors.New("it does not match the session's events")

// eventLog is the runtime's events.jsonl, which any shell command can write.
// The host creates the file and keeps it open, so it never follows a link or
// opens a FIFO that was put in its place.
type eventLog struct {
	file *os.File

	// These belong to Send and ReadLog, which do not overlap.
	offset   int64        // how much of the file has been checked
	checked  maphash.Hash // of those bytes
	unread   []byte       // cache lines that read has yet to return
	parentID string       // of the next cache line
	grown    bool         // a turn has run since the last read
	suspect  bool         // and so has a shell

	mu        sync.Mutex
	expected  []witness
	last      string // the ID of the newest event that must be in the log
	delivered chan struct{}
}

// restoreLog writes a cached log for the runtime to resume from.
func restoreLog(path string, cached []byte) (*eventLog, error) {
	lines, complete := bytes.CutSuffix(cached, []byte("\n"))
	var last struct {
		ID string `json:"id"`
	}
	if !complete || json.Unmarshal(lines[bytes.LastIndexByte(lines, '\n')+1:], &last) != nil || last.ID == "" {
		return nil, native.ErrLogRejected
	}
	l := &eventLog{parentID: last.ID}
	return l, l.create(path, cached)
}

// rebuildLog writes a new log. The first read returns it.
func rebuildLog(path string, events []sdk.SessionEventData) (*eventLog, error) {
	l := &eventLog{}
	for _, data := range events {
		if err := l.keep(sdk.SessionEvent{ID: uuid.NewString(), Timestamp: time.Now().UTC(), Data: data}); err != nil {
			return nil, err
		}
	}
	return l, l.create(path, l.unread)
}

func (l *eventLog) create(path string, content []byte) (err error) {
	l.last, l.delivered = l.parentID, make(chan struct{}, 1)
	l.advance(content)
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if l.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	_, err = l.file.Write(content)
	return err
}

func (l *eventLog) close() error { return l.file.Close() }
func (l *eventLog) turnBegan()   { l.grown = true }
func (l *eventLog) exposed()     { l.suspect = true }

func (l *eventLog) lastID() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// expect notes an event that the SDK delivered.
func (l *eventLog) expect(event sdk.SessionEvent) {
	if !kept(event) {
		return
	}
	w, _ := newWitness(event) // If it cannot be encoded, neither can its line, and read fails.
	l.mu.Lock()
	l.expected = append(l.expected, w)
	if !w.optional {
		l.last = w.id
	}
	l.mu.Unlock()
	select {
	case l.delivered <- struct{}{}:
	default:
	}
}

// read returns the cache lines that the log has gained.
func (l *eventLog) read(ctx context.Context, flush func(context.Context) error) ([]byte, error) {
	if l.grown {
		due := l.lastID()
		if err := l.checkPast(); err != nil {
			return nil, err
		}
		if err := flush(ctx); err != nil {
			return nil, err
		}
		if err := l.checkGain(ctx); err != nil {
			return nil, err
		}
		if l.awaits(due) {
			return nil, fmt.Errorf("%w: it ends early", errTampered)
		}
	}
	gained := l.unread
	l.unread, l.grown, l.suspect = nil, false, false
	return gained, nil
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
	lines.Buffer(nil, 2*meter.MaxDocumentBytes)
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
	if !kept(event) {
		return nil
	}
	found, err := newWitness(event)
	if err != nil {
		return err
	}
	if next := l.nextExpected(ctx, event.ID); next != found {
		return fmt.Errorf("%w: the runtime delivered no such %q event", errTampered, head(string(event.Type()), 64))
	}
	return l.keep(event)
}

func (l *eventLog) keep(event sdk.SessionEvent) error {
	line, err := encodeRecord(event, l.parentID)
	l.unread, l.parentID = append(append(l.unread, line...), '\n'), event.ID
	return err
}

// nextExpected takes the witness that the line with this ID has to match. It is
// zero if no event is delivered in time.
func (l *eventLog) nextExpected(ctx context.Context, id string) witness {
	for {
		l.mu.Lock()
		if i := slices.IndexFunc(l.expected, func(w witness) bool { return w.id == id || !w.optional }); i >= 0 {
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

func (l *eventLog) awaits(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.expected, func(w witness) bool { return w.id == id })
}
