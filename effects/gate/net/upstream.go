package netgate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// dialThrough opens a tunnel through the person's own proxy.
func dialThrough(ctx context.Context, via *url.URL, to Destination) (net.Conn, error) {
	var dialer proxy.ContextDialer
	var port string
	switch via.Scheme {
	case "http":
		dialer, port = &net.Dialer{}, "80"
	case "https":
		dialer, port = &tls.Dialer{}, "443"
	default:
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", to.String())
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), port)))
	if err == nil {
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err = requestTunnel(conn, via.User, to); err == nil {
			return conn, nil
		}
		_ = conn.Close()
	}
	return nil, fmt.Errorf("the proxy at %s: %w", via.Host, err)
}

func requestTunnel(conn net.Conn, user *url.Userinfo, to Destination) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteByByte{io.LimitReader(conn, maxHeaderBytes)}), request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// byteByByte keeps a buffer from reading past the proxy's answer, into the
// greeting of a server that speaks first.
type byteByByte struct{ io.Reader }

func (b byteByByte) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(len(p), 1)]) }
