package server

import (
	"net"
	"net/http"
	"sync"
)

// unused is the connections that have not begun a request. Clients dial such spares,
// and net/http's Shutdown would wait five seconds for each.
type unused struct {
	mu    sync.Mutex
	conns map[net.Conn]bool
}

func (u *unused) track(conn net.Conn, state http.ConnState) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if state == http.StateNew {
		u.conns[conn] = true
	} else {
		delete(u.conns, conn)
	}
}

func (u *unused) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for conn := range u.conns {
		go conn.Close() // Closing TLS writes, and so can wait.
	}
}
