// Package control lets one agentctl command reach the stack that another is running.
//
// The channel is HTTP on loopback, which tools can reach too. So every call
// needs a secret, kept in the state folder that tools cannot read.
package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// ErrNotRunning means that no stack answers on the state folder.
var ErrNotRunning = errors.New("nothing is running")

const (
	maxRequestBytes = 4 << 10
	// closeGrace lets the calls that a stopping stack has just failed be answered.
	closeGrace = time.Second
)

// durations lets a time.Duration cross the channel.
var durations = jsonv1.FormatDurationAsNano(true)

type address struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

func (a address) authorization() string { return "Bearer " + a.Secret }

// failure is an error on its way back. Code is "" unless it is a *wire.Error.
type failure struct {
	Code   wire.Code `json:"code"`
	Detail string    `json:"detail"`
}

// Route is one operation of the channel, with its argument and its result.
type Route[In, Out any] string

// Call runs the operation in the stack that holds dir.
func (r Route[In, Out]) Call(ctx context.Context, dir stack.Dir, in In) (out Out, err error) {
	response, err := r.post(ctx, dir, in)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return out, fmt.Errorf("%w on %s", ErrNotRunning, dir)
	}
	if err != nil {
		return out, fmt.Errorf("reaching the stack on %s: %w", dir, err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return out, json.UnmarshalRead(response.Body, &out, durations)
	case http.StatusUnprocessableEntity:
		var f failure
		if err := json.UnmarshalRead(response.Body, &f); err != nil {
			return out, err
		}
		if f.Code == "" {
			return out, errors.New(f.Detail)
		}
		return out, &wire.Error{Code: f.Code, Detail: f.Detail}
	}
	// The stack was killed, and something else has its port now.
	return out, fmt.Errorf("%w on %s (its old port answers %s)", ErrNotRunning, dir, response.Status)
}

func (r Route[In, Out]) post(ctx context.Context, dir stack.Dir, in In) (*http.Response, error) {
	text, err := os.ReadFile(dir.File(stack.ControlFile))
	if err != nil {
		return nil, err
	}
	var to address
	if json.Unmarshal(text, &to) != nil || to.URL == "" {
		return nil, fs.ErrNotExist // A stack publishes the file whole, so this is what a power cut left.
	}
	body, err := json.Marshal(in, durations)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+string(r), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", to.authorization())
	return http.DefaultClient.Do(request)
}

func (r Route[In, Out]) handle(mux *http.ServeMux, operation func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST "+string(r), func(w http.ResponseWriter, request *http.Request) {
		var in In
		var out Out
		err := json.UnmarshalRead(http.MaxBytesReader(w, request.Body, maxRequestBytes), &in, durations)
		if err == nil {
			out, err = operation(request.Context(), in)
		}
		// A failed write means that the caller has left, and there is nobody to tell.
		if err == nil {
			_ = json.MarshalWrite(w, out, durations)
			return
		}
		f := failure{Detail: err.Error()}
		if refusal, ok := errors.AsType[*wire.Error](err); ok {
			f = failure{refusal.Code, refusal.Detail}
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
		_ = json.MarshalWrite(w, f)
	})
}

// Serve answers for the stack until stop is called.
func Serve(s *stack.Stack) (stop func() error, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	at := address{URL: "http://" + listener.Addr().String(), Secret: rand.Text()}
	file := s.Dir.File(stack.ControlFile)
	if err := stack.Publish(file, at); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: at.guard(routes(s)), ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // It ends when stop closes it.
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
		defer cancel()
		err := os.Remove(file)
		_ = server.Shutdown(ctx) // Close ends whatever is left.
		return errors.Join(err, server.Close())
	}, nil
}

func (a address) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(a.authorization())) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
