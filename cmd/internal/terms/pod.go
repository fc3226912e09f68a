package terms

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A host in a pod inherits only the variables that are not about this machine.
var podPrefixes = append([]string{"HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY="}, inheritedPrefixes...)

// CheckForPod refuses what only a host on this machine could do.
func (f *Flags) CheckForPod() error {
	model, err := url.Parse(strings.TrimSpace(f.ModelURL))
	switch relative := slices.IndexFunc(f.AllowRead, func(path string) bool { return !filepath.IsAbs(path) }); {
	case err != nil:
		return errors.New("--model-url is not a URL")
	case model.String() == "":
		return errors.New("a pod cannot reach the scripted model, so give --model-url")
	case onLoopback(model.Host):
		return errors.New("--model-url is on loopback, which in a pod is the pod itself")
	case slices.ContainsFunc(f.AllowNet, onLoopback):
		return errors.New("--allow-net names loopback, which in a pod is the pod itself")
	case len(f.AllowWrite) > 0:
		return errors.New("--allow-write has nothing to open in a pod, where all but the workspace, the tools' home and /tmp is read-only")
	case relative >= 0:
		return fmt.Errorf("--allow-read %q names a folder of the hosts' image, so it must be absolute", f.AllowRead[relative])
	}
	return nil
}

// onLoopback takes HOST or HOST:PORT.
func onLoopback(place string) bool {
	host := (&url.URL{Host: strings.TrimSpace(place)}).Hostname()
	address, _ := netip.ParseAddr(host) // A name is no address.
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// ResolveForPod is [Terms.Resolve] where the folders are the image's. It returns the MCP file, which the pod needs a copy of.
func (t *Terms) ResolveForPod(workspace string) (mcpFile []byte, _ error) {
	if err := t.loadServers(workspace); err != nil || t.servers == nil {
		return nil, err
	}
	return os.ReadFile(t.servers.Path)
}

// PodSettings is HostSettings for a host that has that copy at mcpFile.
func (t Terms) PodSettings(p Place, mcpFile string) Settings {
	s := t.HostSettings(p)
	if t.servers != nil {
		s.Set("Mcp__File", mcpFile)
	}
	s.inherit(slices.DeleteFunc(os.Environ(), func(variable string) bool { return !hasPrefix(variable, podPrefixes) }), t.Model.Key)
	s.place(p)
	return s
}
