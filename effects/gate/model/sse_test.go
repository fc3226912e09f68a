package model

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventsAreReadHoweverTheBodyIsSplit(t *testing.T) {
	for body, want := range map[string]string{
		"event: a\ndata: 1\n\n: alive\n\ndata: 2\n\n": "1|2|",
		": hi\r\n\r\ndata:{\r\ndata:}\r\n\r\ndata: 2": "{}|2|",
		"data: 1\r\rdata: 2\r\r":                      "1|2|",
		"data:\n\nerror:{}\n\n":                       `{"error":{}}|`,
	} {
		for _, pieces := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(body))} {
			e, got := events{body: bufio.NewReader(pieces)}, ""
			data, err := e.next()
			for ; err == nil; data, err = e.next() {
				got += string(data) + "|"
			}
			if got != want || !errors.Is(err, io.EOF) {
				t.Errorf("%q: got %q, %v; want %q", body, got, err, want)
			}
		}
	}
}

func TestADocumentIsBounded(t *testing.T) {
	endless := "data: " + strings.Repeat("x", maxDocumentBytes)
	_, eventErr := (&events{body: bufio.NewReader(strings.NewReader(endless))}).next()
	_, wholeErr := readDocument(strings.NewReader(endless))
	if !errors.Is(eventErr, errTooLarge) || !errors.Is(wholeErr, errTooLarge) {
		t.Errorf("got %v and %v", eventErr, wholeErr)
	}
}
