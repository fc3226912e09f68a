// Package pgtest runs a real PostgreSQL for tests and benchmarks, on a loopback port and a folder of its own.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"
)

// nobody runs the server in place of root, whom it refuses.
const nobody = 65534

// Server is one cluster. Its methods that start or stop it must take turns.
type Server struct {
	// Password is that of its one user.
	Password string

	programs, dir, port string
	settings            []string
	process             *exec.Cmd
}

// Start makes a cluster, and runs it with further settings, each NAME=VALUE. It finds initdb on PATH, or where Debian puts it.
func Start(ctx context.Context, settings ...string) (*Server, error) {
	initdb, err := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); err != nil && len(debian) == 0 {
		return nil, fmt.Errorf("install PostgreSQL: %w", err)
	} else if err != nil {
		initdb = debian[len(debian)-1]
	}
	s := &Server{Password: rand.Text(), settings: settings}
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
		return nil, err
	}
	s.programs = filepath.Dir(initdb)
	if s.dir, err = os.MkdirTemp("", "postgres"); err != nil {
		return nil, err
	}
	if err = s.create(); err == nil {
		err = s.Restart(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) create() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	err = errors.Join(listener.Close(), os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.Password), 0o644))
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(s.dir, nobody, nobody))
	}
	if err != nil {
		return err
	}
	said, err := s.command("initdb", "--no-sync", "--no-locale", "--auth=scram-sha-256", "--username=fleet", "--pwfile=password").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w: %s", err, said)
	}
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"PGDATA=" + filepath.Join(s.dir, "data")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Restart runs a server that is not running, and waits until it answers.
func (s *Server) Restart(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	args := []string{"-h", "127.0.0.1", "-p", s.port, "-k", ""}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	cmd := s.command("postgres", args...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process = cmd
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for Exec(ctx, s.URL("postgres"), "") != nil {
		if time.Sleep(20 * time.Millisecond); ctx.Err() != nil {
			said, _ := os.ReadFile(log.Name())
			return fmt.Errorf("PostgreSQL does not start: %w: %s", ctx.Err(), said)
		}
	}
	return nil
}

// URL is the address of a database, with the password.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://fleet:%s@127.0.0.1:%s/%s?sslmode=disable", s.Password, s.port, database)
}

// Create makes an empty database, and returns its address.
func (s *Server) Create(ctx context.Context) (string, error) {
	name := "db" + strings.ToLower(rand.Text())
	return s.URL(name), Exec(ctx, s.URL("postgres"), "CREATE DATABASE "+name)
}

// Exec runs a script, and reads the one row that it selects into results, if there are any.
func Exec(ctx context.Context, url, script string, results ...any) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if len(results) > 0 {
		return conn.QueryRow(ctx, script).Scan(results...)
	}
	_, err = conn.Exec(ctx, script)
	return err
}

// PID is that of the process whose children do the server's work.
func (s *Server) PID() int { return s.process.Process.Pid }

// Signal reaches the server and its children. SIGSTOP freezes them, and SIGCONT thaws them.
func (s *Server) Signal(signal syscall.Signal) error {
	err := s.process.Process.Signal(signal)
	all, listErr := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PPID == s.PID() {
			_ = syscall.Kill(p.PID, signal) // It may have ended.
		}
	}
	return errors.Join(err, listErr)
}

// Crash ends the server with no checkpoint. What it had only in memory is lost.
func (s *Server) Crash() error {
	err := errors.Join(s.process.Process.Signal(syscall.SIGQUIT), s.Signal(syscall.SIGCONT))
	_ = s.process.Wait()
	s.process = nil
	return err
}

// Close ends the server, and deletes all that it stored.
func (s *Server) Close() (err error) {
	if s.process != nil {
		err = s.Crash()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}
