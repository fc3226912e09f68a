package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	variablePrefix  = "OTEL_EXPORTER_OTLP_"
	defaultEndpoint = "http://localhost:4318"
	// maxReplyBytes is how much of a reply is read, so that its connection can be used again.
	maxReplyBytes = 64 << 10
)

// collector sends OTLP over HTTP. The stock client for that goes on exporting without a certificate
// that it cannot read. It also links all of gRPC, for which every host would pay in memory.
type collector struct {
	url      string
	header   http.Header
	compress bool
	timeout  time.Duration
	client   *http.Transport
}

// setting reads an exporter's variable, of which the one for traces wins.
func setting(name string) string {
	return cmp.Or(variable(variablePrefix+"TRACES_"+name), variable(variablePrefix+name))
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// collectorFromEnvironment returns nil if no export is asked for. Its errors quote no header and no URL, which may hold a secret.
func collectorFromEnvironment() (*collector, error) {
	switch exporter, protocol := strings.ToLower(variable("OTEL_TRACES_EXPORTER")), strings.ToLower(setting("PROTOCOL")); {
	case exporter == "none", strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true"), exporter == "" && setting("ENDPOINT") == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, but must be otlp or none", exporter)
	case protocol != "" && protocol != "http/protobuf":
		return nil, fmt.Errorf(variablePrefix+"PROTOCOL is %q, but the host speaks only http/protobuf, usually at port 4318", protocol)
	}
	c := &collector{
		header: http.Header{"Content-Type": {"application/x-protobuf"}},
		client: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{}, IdleConnTimeout: time.Minute},
	}
	if err := errors.Join(c.readEndpoint(), c.readHeaders(), c.readCompression(), c.readTimeout(), c.readRoots(), c.readIdentity()); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *collector) readEndpoint() error {
	base := strings.TrimSuffix(cmp.Or(variable(variablePrefix+"ENDPOINT"), defaultEndpoint), "/")
	c.url = cmp.Or(variable(variablePrefix+"TRACES_ENDPOINT"), base+"/v1/traces")
	if u, err := url.Parse(c.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New(variablePrefix + "ENDPOINT must be a URL such as " + defaultEndpoint)
	}
	return nil
}

func (c *collector) readHeaders() error {
	for pair := range strings.FieldsFuncSeq(setting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, escaped, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil {
			return errors.New(variablePrefix + "HEADERS must be name=value pairs, percent-encoded, with commas between")
		}
		c.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return nil
}

func (c *collector) readCompression() error {
	switch name := strings.ToLower(setting("COMPRESSION")); name {
	case "", "none":
	case "gzip":
		c.compress = true
		c.header.Set("Content-Encoding", name)
	default:
		return errors.New(variablePrefix + "COMPRESSION must be gzip or none")
	}
	return nil
}

func (c *collector) readTimeout() error {
	milliseconds, err := strconv.ParseUint(cmp.Or(setting("TIMEOUT"), "10000"), 10, 32)
	if err != nil || milliseconds == 0 {
		return errors.New(variablePrefix + "TIMEOUT must be a positive number of milliseconds")
	}
	c.timeout = time.Duration(milliseconds) * time.Millisecond
	return nil
}

func (c *collector) readRoots() error {
	file := setting("CERTIFICATE")
	if file == "" {
		return nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf(variablePrefix+"CERTIFICATE: %w", err)
	}
	c.client.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !c.client.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf(variablePrefix+"CERTIFICATE: %s holds no PEM certificate", file)
	}
	return nil
}

func (c *collector) readIdentity() error {
	file := setting("CLIENT_CERTIFICATE")
	if file == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(file, setting("CLIENT_KEY"))
	if err != nil {
		return fmt.Errorf(variablePrefix+"CLIENT_CERTIFICATE and CLIENT_KEY: %w", err)
	}
	c.client.TLSClientConfig.Certificates = []tls.Certificate{pair}
	return nil
}

// Start does nothing: the first export connects.
func (c *collector) Start(context.Context) error { return nil }

// Stop drops the connection.
func (c *collector) Stop(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}

// UploadTraces exports one batch, and retries what OTLP calls retryable until the timeout.
func (c *collector) UploadTraces(ctx context.Context, spans []*otlp.ResourceSpans) error {
	// TracesData is encoded like ExportTraceServiceRequest, whose package imports gRPC.
	body, err := proto.Marshal(&otlp.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.compress {
		body = compressed(body)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var last error // The library would report only the deadline.
	_ = backoff.Retry(func() error {
		last = c.post(ctx, body)
		return last
	}, backoff.WithContext(backoff.NewExponentialBackOff(), ctx))
	return last
}

func compressed(body []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(body) // A buffer takes everything.
	_ = w.Close()
	return packed.Bytes()
}

func (c *collector) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header = c.header
	response, err := c.client.RoundTrip(request)
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes)
	_ = response.Body.Close()
	err = fmt.Errorf("the collector answered %d", response.StatusCode)
	switch response.StatusCode {
	case http.StatusOK, http.StatusAccepted, http.StatusNoContent:
		return nil
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return err
	default:
		return backoff.Permanent(err)
	}
}
