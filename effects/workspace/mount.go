package workspace

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/wire"
)

// mountinfoEscapes spells a path as /proc/self/mountinfo does.
var mountinfoEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

// Mount returns what the kernel says of dir, which must be where exactly one file system is mounted, and not the root.
func Mount(dir string) (none wire.MountEvidence, _ error) {
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_MNT_ID, &stat); err != nil {
		return none, fmt.Errorf("identify the workspace: %w", err)
	}
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return none, fmt.Errorf("read the mounts: %w", err)
	}
	// A line is: ID, parent, device, root, mount point, options, tags…, "-", type, source, the file system's options.
	lines := slices.DeleteFunc(strings.Split(string(table), "\n"), func(line string) bool {
		fields := strings.Split(line, " ")
		return len(fields) < 10 || fields[4] != mountinfoEscapes.Replace(dir)
	})
	if dir == "/" || len(lines) != 1 || !strings.HasPrefix(lines[0], strconv.FormatUint(stat.Mnt_id, 10)+" ") {
		return none, wire.Errorf(wire.CodeWorkspaceMountMismatch, "the working directory is not where exactly one file system is mounted")
	}
	fields := strings.Split(lines[0], " ")
	options := strings.Split(fields[5]+","+fields[len(fields)-1], ",")
	return wire.MountEvidence{
		MountPath: dir, MountID: stat.Mnt_id, DeviceMajor: stat.Dev_major, DeviceMinor: stat.Dev_minor, DirectoryInode: stat.Ino,
		FileSystemType: fields[len(fields)-3], ReadOnly: slices.Contains(options, "ro"), MountInfoSHA256: wire.HashText(lines[0]),
	}, nil
}
