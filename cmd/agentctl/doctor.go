package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/stack"
)

type doctorCmd struct {
	stackFlags
}

func (*doctorCmd) Help() string {
	return `It takes the flags of run, and leaves your workspace and conversation alone. It calls a model only if you give --model-url or the config file does, and then pays for one short turn. It exits with 1 if a check fails.

Examples:

	agentctl doctor
	agentctl doctor --model-url https://api.openai.com/v1 --model gpt-5 \
	    --model-key-env OPENAI_API_KEY`
}

type verdict string

const (
	passed  verdict = "ok"
	warned  verdict = "warn"
	failed  verdict = "FAIL"
	skipped verdict = "skip"
)

// finding is the outcome of one check. A warning and a failure have a fix.
type finding struct {
	verdict   verdict
	text, fix string
}

func pass(format string, args ...any) finding {
	return finding{verdict: passed, text: fmt.Sprintf(format, args...)}
}

func fail(err error, fix string) finding { return finding{failed, err.Error(), fix} }

func (f finding) describe(check string) string {
	const indent = "\n                   "
	line := fmt.Sprintf("%-5s %-12s %s", f.verdict, check, strings.ReplaceAll(strings.TrimSpace(f.text), "\n", indent))
	if f.fix != "" {
		line += indent + "fix: " + strings.ReplaceAll(f.fix, "\n", indent)
	}
	return line
}

// examination is one run of the checks.
type examination struct {
	options stack.Options
	// scratch is on the state folder's file system, once that has passed.
	scratch  string
	failures []string
}

func (c *doctorCmd) Run(ctx context.Context, out *console) (err error) {
	e := &examination{}
	if e.options, err = c.options(&console{stderr: io.Discard}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(e.scratch)) }()
	for _, check := range []struct {
		name string
		run  func(context.Context) finding
	}{
		{"agenthost", e.host}, {"runtime", e.runtime}, {"confinement", e.confinement},
		{"directories", e.directories}, {"tools", e.tools}, {"model", e.model},
	} {
		done := out.working("Checking " + check.name)
		found := check.run(ctx)
		done()
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := out.print(found.describe(check.name)); err != nil {
			return err
		}
		if found.verdict == failed {
			e.failures = append(e.failures, check.name)
		}
	}
	if len(e.failures) > 0 {
		return errors.New("these checks failed: " + strings.Join(e.failures, ", "))
	}
	return nil
}
