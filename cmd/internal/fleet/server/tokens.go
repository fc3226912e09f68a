package server

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// usersKeyFile is a copy of the key that signs users' tokens, with which they can be made while no database is in reach.
const usersKeyFile = "users.key"

// HasTokens reports whether [Tokens] would find a key in a folder. Otherwise it makes one.
func HasTokens(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, usersKeyFile))
	return err == nil
}

// Tokens returns what signs the tokens of the fleet in a folder. They are good for a fleet that is first started later, too.
func Tokens(dir string) (pki.UserTokens, error) {
	key, err := usersKey(dir)
	if err != nil {
		return pki.UserTokens{}, err
	}
	return pki.NewUserTokens(key)
}

// usersKey reads the folder's key, or makes it.
func usersKey(dir string) (key []byte, _ error) {
	path := filepath.Join(dir, usersKeyFile)
	lock := flock.New(path + ".lock")
	if err := errors.Join(os.MkdirAll(dir, 0o700), lock.Lock()); err != nil {
		return nil, err
	}
	defer lock.Close()
	text, err := os.ReadFile(path)
	switch block, _ := pem.Decode(text); {
	case errors.Is(err, os.ErrNotExist):
		if key, err = pki.NewUsersKey(); err != nil {
			return nil, err
		}
		return key, writeKey(path, key)
	case err != nil:
		return nil, err
	case block == nil:
		return nil, fmt.Errorf("%s holds no key; delete it, and the next start of the server writes it again", path)
	default:
		_, err = pki.NewUserTokens(block.Bytes)
		return block.Bytes, err
	}
}

func writeKey(path string, key []byte) error {
	return files.Replace(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

// shareKeys gives a new database the folder's key, and the folder that of any other.
func (s *Server) shareKeys(ctx context.Context) (pki.Keys, error) {
	own, err := usersKey(s.options.Dir)
	if err != nil {
		return pki.Keys{}, err
	}
	keys, err := s.Owners.FleetKeys(ctx, own)
	if err != nil || bytes.Equal(keys.UsersKey, own) {
		return keys, err
	}
	s.options.Logger.Info("took the database's key for tokens; any that were made in this folder before are not valid")
	return keys, writeKey(s.file(usersKeyFile), keys.UsersKey)
}
