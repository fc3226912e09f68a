package model

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/spec/wire"
)

// relayUnlabelled judges a successful response that does not call itself a
// stream by what it holds. Left to itself, the runtime takes any JSON for an
// empty answer, and pays for five more attempts if JSON has another label.
func (x *exchange) relayUnlabelled(response *http.Response, path string, secret redactor) (*http.Response, error) {
	body, original := bufio.NewReader(response.Body), response.Body
	first, err := firstSymbol(body)
	if err == nil && first != '{' && first != '<' {
		response.Header.Del("Content-Length")
		response.Body = struct {
			io.Reader
			io.Closer
		}{body, original}
		return response, nil
	}
	defer func() { _ = original.Close() }() // It was only read.
	var document []byte
	if err == nil {
		document, err = io.ReadAll(body) // The meter bounds it.
	}
	failure := wire.Errorf(wire.CodeModelRequestFailed, "the model endpoint %s answered %d, but not with a model's response", path, response.StatusCode)
	switch {
	case errors.Is(err, io.EOF):
		x.fail(failure.Quoting("(an empty body)"))
		return nil, failure
	case err != nil:
		return nil, err
	case first == '<' || lacksAnswer(document):
		x.fail(failure.Quoting(head(secret.text(providerMessage(document)), detailBytes)))
		return refusal("the response is not a model's"), nil
	}
	response.Header.Del("Content-Length")
	response.Header.Set("Content-Type", "application/json")
	response.Body = io.NopCloser(bytes.NewReader(document))
	return response, nil
}

// firstSymbol skips white space and a byte order mark, and leaves the next character unread.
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

// lacksAnswer reports whether a document has none of the members in which the
// wire formats put an answer. One that cannot be read is left to the runtime.
func lacksAnswer(document []byte) bool {
	var members struct {
		Choices *jsontext.Value `json:"choices"`
		Output  *jsontext.Value `json:"output"`
		Content *jsontext.Value `json:"content"`
	}
	return json.Unmarshal(document, &members) == nil && members.Choices == nil && members.Output == nil && members.Content == nil
}
