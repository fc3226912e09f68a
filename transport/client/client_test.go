package client

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/agenthost/agenthost/spec/wire"
)

func TestResponsesThatBreakTheProtocol(t *testing.T) {
	const live, json = `{"status":"live"}`, "application/json"
	for name, c := range map[string]struct {
		status                 int
		cache, mediaType, body string
	}{
		"created":        {201, "no-store", json, live},
		"redirect":       {307, "no-store", json, live},
		"cacheable":      {200, "no-cache", json, live},
		"not JSON":       {200, "no-store", "text/html", live},
		"unknown member": {200, "no-store", json, `{"status":"live","extra":1}`},
		"another status": {200, "no-store", json, `{"status":"ready"}`},
		"no code":        {503, "no-store", json, `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Cache-Control", c.cache)
				w.Header().Set("Content-Type", c.mediaType)
				w.Header().Set("Location", wire.PathReady)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer host.Close()
			err := New(host.URL, nil, "").Live(t.Context())
			if _, refusal := errors.AsType[*wire.Error](err); refusal || !errors.Is(err, ErrBadResponse) {
				t.Errorf("got %v", err)
			}
		})
	}
}
