// Package workspace reads a directory tree that untrusted code has written, and may
// still be writing. It follows no link, waits for no FIFO, and fails if what it
// is reading changes. The workspace's tree hash and the collectors rest on it.
package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"golang.org/x/sys/unix"
)

// hashScope is far above any real workspace. It is there so that a sparse file
// of terabytes is refused at once rather than read for hours.
var hashScope = Scope{MaxEntries: 20_000_000, MaxFileBytes: 256 << 30, MaxTotalBytes: 512 << 30}

// Hash returns the hex SHA-256 of the tree at dir, which must not be a link.
//
// The digest covers one record for each entry, in the order of [Dir.Walk]: the
// [Kind], then the path and a payload, each after its length as a big-endian
// uint32. The payload is a file's raw SHA-256, a link's target, or empty.
func Hash(ctx context.Context, dir string) (string, error) {
	root, err := openRoot(dir)
	if err != nil {
		return "", fmt.Errorf("hash the workspace: %w", err)
	}
	defer root.Close()

	hash := sha256.New()
	var record []byte
	err = root.Walk(ctx, hashScope, func(e Entry) error {
		record = appendField(append(record[:0], byte(e.Kind)), e.Path)
		if e.Kind == File {
			record = appendField(record, e.SHA256[:])
		} else {
			record = appendField(record, e.Target)
		}
		_, err := hash.Write(record)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("hash the workspace %s: %w", dir, err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func appendField[T string | []byte](record []byte, field T) []byte {
	return append(binary.BigEndian.AppendUint32(record, uint32(len(field))), field...)
}

// Flush makes the file system that holds dir durable, then returns [Hash].
func Flush(ctx context.Context, dir string) (string, error) {
	root, err := openRoot(dir)
	if err != nil {
		return "", fmt.Errorf("flush the workspace: %w", err)
	}
	// The system call cannot be cancelled, and a stalled volume must not hold
	// the caller past its deadline.
	synced := make(chan error, 1)
	go func() {
		defer root.Close()
		synced <- Uninterrupted(func() error { return unix.Syncfs(root.fd) })
	}()
	select {
	case err = <-synced:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("flush the workspace %s: %w", dir, err)
	}
	return Hash(ctx, dir)
}
