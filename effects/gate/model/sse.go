package model

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// maxDocumentBytes bounds one event, or a response that is not streamed. It
// holds the largest answer even if every character is escaped.
const maxDocumentBytes = 8 * wire.MaxAnswerBytes

var errTooLarge = fmt.Errorf("the response holds a document of more than %d MiB", maxDocumentBytes>>20)

// firstSymbol skips white space and a byte order mark, and leaves the next character unread.
// Servers mislabel their content, so this is what tells a stream from a document.
func firstSymbol(body *bufio.Reader) (rune, error) {
	for {
		symbol, _, err := body.ReadRune()
		if err != nil {
			return 0, err
		}
		if !strings.ContainsRune(" \t\r\n\ufeff", symbol) {
			return symbol, body.UnreadRune()
		}
	}
}

func readDocument(body io.Reader) ([]byte, error) {
	document, err := io.ReadAll(io.LimitReader(body, maxDocumentBytes+1))
	if len(document) > maxDocumentBytes {
		return nil, errTooLarge
	}
	return document, err
}

// events reads server-sent events.
type events struct {
	body *bufio.Reader
	line []byte
	// afterCR is set if the last line ended in a CR, which an LF may belong to.
	afterCR bool
}

// next returns the data of the next event, on one line. A last event counts even
// without the empty line that should end it.
func (e *events) next() (data []byte, err error) {
	for {
		err := e.readLine(maxDocumentBytes - len(data))
		if value, ok := bytes.CutPrefix(e.line, []byte("data:")); ok {
			data = append(data, bytes.TrimSpace(value)...)
		} else if value, ok := bytes.CutPrefix(e.line, []byte("error:")); ok { // llama.cpp's own field
			data = fmt.Appendf(nil, `{"error":%s}`, value)
		}
		switch {
		case len(data) > 0 && (errors.Is(err, io.EOF) || err == nil && len(e.line) == 0):
			return data, nil
		case err != nil:
			return nil, err
		}
	}
}

// readLine ends a line at CRLF, LF or CR.
func (e *events) readLine(limit int) error {
	for e.line = e.line[:0]; len(e.line) <= limit; {
		if _, err := e.body.Peek(1); err != nil {
			return err
		}
		buffered, _ := e.body.Peek(e.body.Buffered()) // Neither this nor a Discard of it can fail.
		end, afterCR := bytes.IndexAny(buffered, "\r\n"), e.afterCR
		if e.afterCR = end >= 0 && buffered[end] == '\r'; end < 0 {
			e.line = append(e.line, buffered...)
			_, _ = e.body.Discard(len(buffered))
			continue
		}
		e.line = append(e.line, buffered[:end]...)
		_, _ = e.body.Discard(end + 1)
		if restOfCRLF := afterCR && end == 0 && !e.afterCR; !restOfCRLF {
			return nil
		}
	}
	return errTooLarge
}
