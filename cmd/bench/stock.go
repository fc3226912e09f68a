//go:build ignore

// Command stock is the thinnest A2A server on the bare SDK: a2a-go's own engine,
// plain HTTP, no authentication and nothing stored. It is built from this file
// and bare.go alone, so that its memory and start-up owe nothing to the benchmark.
//
// It listens on descriptor 3, and stops when its standard input ends.
package main

import (
	"context"
	"io"
	"iter"
	"log"
	"net"
	"net/http"
	"os"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

type executor func() (*bare, error)

func (session executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		b, err := session()
		if err != nil {
			yield(nil, err)
			return
		}
		answer, err := b.send(ctx, call.Message.Parts[0].Text())
		yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(answer)), err)
	}
}

func (executor) Cancel(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) { yield(nil, a2a.ErrTaskNotCancelable) }
}

func main() {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil || len(os.Args) != 5 {
		log.Fatal("usage: stock LAUNCHER DIR MODEL_URL MODEL, with a listener as descriptor 3")
	}
	session := sync.OnceValues(func() (*bare, error) {
		return startBare(context.Background(), bareOptions{launcher: os.Args[1], dir: os.Args[2], modelURL: os.Args[3], model: os.Args[4]})
	})
	routes := http.NewServeMux()
	routes.Handle("/", a2asrv.NewRESTHandler(a2asrv.NewHandler(executor(session))))
	routes.HandleFunc("/live", func(http.ResponseWriter, *http.Request) {})
	go func() { log.Fatal(http.Serve(listener, routes)) }()

	b, err := session()
	if err != nil {
		log.Fatal(err)
	}
	defer b.close()
	_, _ = io.Copy(io.Discard, os.Stdin) // Any end of it is the signal.
}
