package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

func text(value string) (string, error) { return value, nil }

// satisfying accepts a value as it stands if valid does.
func satisfying(valid func(string) bool, must string) parser[string] {
	return func(value string) (string, error) {
		if !valid(value) {
			return "", errors.New("must be " + must)
		}
		return value, nil
	}
}

var (
	identifier = satisfying(wire.ValidIdentifier, "1 to 256 letters, digits or . _ : -")
	httpsURL   = satisfying(wire.ValidURL, "an https URL with no user, query or fragment")
	digest     = satisfying(func(value string) bool {
		hash, prefixed := strings.CutPrefix(value, "sha256:")
		return prefixed && wire.Hash(hash).Valid()
	}, "sha256: and 64 lowercase hex digits")
)

// oneOf accepts the choices in any letter case, and returns them as they are spelt here.
func oneOf[T ~string](choices ...T) parser[T] {
	return func(value string) (T, error) {
		for _, choice := range choices {
			if strings.EqualFold(value, string(choice)) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("must be one of %v", choices)
	}
}

func boolean(value string) (bool, error) {
	choice, err := oneOf("true", "false")(value)
	return choice == "true", err
}

func booleanIfSet(value string) (*bool, error) {
	b, err := boolean(value)
	return &b, err
}

func between[N int | int64](least, most N) parser[N] {
	return func(value string) (N, error) {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return N(n), nil
	}
}

func duration(value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d <= 0 {
		return 0, errors.New("must be a duration above zero with a unit, such as 500ms, 30s or 1h30m")
	}
	return d, nil
}

// logLevel takes .NET's names as well as slog's.
func logLevel(value string) (slog.Level, error) {
	switch strings.ToLower(value) {
	case "debug", "trace":
		return slog.LevelDebug, nil
	case "info", "information":
		return slog.LevelInfo, nil
	case "warn", "warning":
		return slog.LevelWarn, nil
	case "error", "critical":
		return slog.LevelError, nil
	}
	return 0, errors.New("must be one of [debug info warn error]")
}

func absolutePath(value string) (string, error) {
	if !filepath.IsAbs(value) {
		return "", errors.New("must be an absolute path")
	}
	return filepath.Clean(value), nil
}

func directory(value string) (string, error) {
	path, err := absolutePath(value)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("must be an existing directory: %w", err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("must be a directory, and %s is not", path)
	}
	return path, nil
}

// inside reports whether dir is outer or lies below it. Comparing the
// directories themselves, not their names, sees through links and through a
// second mount of outer.
func inside(dir, outer string) bool {
	want, _ := os.Stat(outer) // Both were seen to exist; if one is gone, nothing matches.
	for dir, _ = filepath.EvalSymlinks(dir); ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, want) {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}

func origin(value string) (string, error) {
	u, _ := url.Parse(value)
	if !wire.ValidURL(value) || u.Path != "" && u.Path != "/" {
		return "", errors.New("must be an https origin with no path, such as https://owner.example:8443")
	}
	return "https://" + wire.NormalHost(u), nil
}

func configureEndpoint(value string) (*url.URL, error) {
	u, _ := url.Parse(value)
	if !wire.ValidURL(value) || u.Path != wire.PathConfigure {
		return nil, errors.New("must be an https URL whose path is " + wire.PathConfigure)
	}
	return u, nil
}

func modelURL(allowHTTP bool) parser[string] {
	return satisfying(func(value string) bool { return wire.ValidModelURL(value, allowHTTP) }, wire.ModelURLRule)
}

// listenAddresses reads Kestrel's list of URLs.
func listenAddresses(value string) (addresses []string, err error) {
	malformed := errors.New("must be https URLs such as https://+:8443, separated by semicolons, each with +, *, localhost or an IP address")
	for item := range strings.SplitSeq(strings.Trim(value, "; "), ";") {
		authority, secure := strings.CutPrefix(strings.ToLower(strings.TrimSpace(item)), "https://")
		authority = strings.TrimSuffix(authority, "/")
		host, port, err := net.SplitHostPort(authority)
		if err != nil {
			host, port = strings.Trim(authority, "[]"), "443"
		}
		_, portErr := strconv.ParseUint(port, 10, 16)
		_, hostErr := netip.ParseAddr(host)
		switch {
		case !secure || portErr != nil:
			return nil, malformed
		case host == "+" || host == "*":
			host = ""
		case hostErr != nil && host != "localhost":
			return nil, malformed
		}
		addresses = append(addresses, net.JoinHostPort(host, port))
	}
	return addresses, nil
}

func hostAndPort(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", errors.New("must be an address such as :9464 or 127.0.0.1:9464")
	}
	return value, nil
}
