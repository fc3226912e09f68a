package sandbox

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// owner is the user to whom a workspace belongs.
type owner struct{ UID, GID int }

// foreignOwner is nil unless root is about to work in another user's workspace.
func foreignOwner(workspace string) *owner {
	var stat unix.Stat_t
	if os.Geteuid() != 0 || unix.Stat(workspace, &stat) != nil || stat.Uid == 0 {
		return nil
	}
	return &owner{int(stat.Uid), int(stat.Gid)}
}

// namespaces is how the supervisor starts a warden at Full.
func (s setup) namespaces() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE},
	}
	if s.ClosedNetwork {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	if s.Owner != nil {
		// Only a privileged parent can map a second ID.
		attributes.UidMappings, attributes.GidMappings = sameIDs(0, s.Owner.UID), sameIDs(s.GID, s.Owner.GID)
	}
	return attributes
}

func sameIDs(ids ...int) (mappings []syscall.SysProcIDMap) {
	for _, id := range slices.Compact(ids) {
		mappings = append(mappings, syscall.SysProcIDMap{ContainerID: id, HostID: id, Size: 1})
	}
	return mappings
}

// enterNamespaces takes every step that a container or a security module may forbid.
func (s setup) enterNamespaces() error {
	if s.Owner == nil {
		if err := mapOwnIDs(s.UID, s.GID); err != nil {
			return err
		}
	}
	if err := makeRoot(); err != nil || !s.ClosedNetwork {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring loopback up: %w", err)
	}
	// The network is the tools' own, so their servers may take any port, where the kernel has this setting.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return nil
}

// mapOwnIDs is done from inside, because the supervisor is non-dumpable: an
// ordinary user's may not open these files of a child that it has just forked.
func mapOwnIDs(uid, gid int) error {
	for _, file := range []struct{ name, text string }{
		{"setgroups", "deny"}, {"uid_map", fmt.Sprintln(uid, uid, 1)}, {"gid_map", fmt.Sprintln(gid, gid, 1)},
	} {
		if err := os.WriteFile("/proc/self/"+file.name, []byte(file.text), 0); err != nil {
			return err
		}
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
