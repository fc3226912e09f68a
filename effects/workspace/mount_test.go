package workspace_test

import (
	"testing"

	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestOnlyAMountPointHasMountEvidence(t *testing.T) {
	// A test cannot mount anything, and every Linux has this one.
	mount := must.Value(workspace.Mount("/proc"))(t)
	must.Equal(t, "the file system", mount.FileSystemType, "proc")
	for _, dir := range []string{"/", t.TempDir()} {
		_, err := workspace.Mount(dir)
		must.Equal(t, "the refusal of "+dir, wire.CodeOf(err), wire.CodeWorkspaceMountMismatch)
	}
}
