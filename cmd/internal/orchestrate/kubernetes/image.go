package kubernetes

import (
	"runtime"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// Image is the hosts' image, as NAME@DIGEST. A tag would not do: a host is told its digest before it starts.
type Image string

// Valid reports whether it has that form.
func (i Image) Valid() bool {
	image := i.Wire()
	return strings.IndexByte(string(i), '@') > 0 && image.Validate() == nil
}

// Wire is the image as a registration names it. The protocol demands a size, which Kubernetes does not tell.
func (i Image) Wire() wire.Image {
	_, digest, _ := strings.Cut(string(i), "@")
	return wire.Image{Digest: digest, Platform: "linux/" + runtime.GOARCH, CompressedPullBytes: 1}
}
