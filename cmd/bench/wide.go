package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/spec/wire"
)

type wideCmd struct {
	Only   *regexp.Regexp `default:"." placeholder:"REGEXP" help:"Parts to run, of prompt, answer, tool, skills, queue, workspace, history, audit, undo-workspace, undo-change, undo-turns, mcp-tools, mcp-result, net-connections, net-bytes, sessions, fleet-sessions, fleet-audit, fleet-seed and commands."`
	Shrink int            `default:"1" help:"Divide every large input by this, up to 10."`
}

// Validate keeps a tenth of each input from being nothing.
func (c *wideCmd) Validate() error {
	if c.Shrink < 1 || c.Shrink > 10 {
		return errors.New("--shrink must be from 1 to 10")
	}
	return nil
}

// suite times some operations on one kind of input.
type suite struct {
	name, unit   string
	small, large int
	run          func(*trial, context.Context) error
}

var suites = []suite{
	{"prompt", "bytes", 16, wire.MaxPromptBytes, func(t *trial, ctx context.Context) error { return t.overRoutes(ctx, longPrompt(t.size)) }},
	{"answer", "bytes", 16, 1_000_000, func(t *trial, ctx context.Context) error { return t.overRoutes(ctx, longAnswer(t.size)) }},
	{"tool", "bytes", 16, 10_000_000, (*trial).toolResult},
	{"skills", "bytes", 1024, wire.MaxSkillSetBytes, (*trial).skills},
	{"queue", "callers", 1, 200, (*trial).queue},
	{"workspace", "files", 1, 100_000, (*trial).workspace},
	{"history", "turns", 1, 2_000, (*trial).history},
	{"audit", "calls", 1, 1_000, (*trial).audit},
	{"undo-workspace", "files", 1, 20_000, func(t *trial, ctx context.Context) error { return t.undo(ctx, t.size, 1, 1) }},
	{"undo-change", "files", 1, 3_000, func(t *trial, ctx context.Context) error { return t.undo(ctx, t.size, t.size, 1) }},
	{"undo-turns", "turns", 1, 120, func(t *trial, ctx context.Context) error { return t.undo(ctx, 1, 1, t.size) }},
	{"mcp-tools", "tools", 1, 110, func(t *trial, ctx context.Context) error { return t.mcp(ctx, t.size, 16) }},
	{"mcp-result", "bytes", 16, 1_000_000, func(t *trial, ctx context.Context) error { return t.mcp(ctx, 1, t.size) }},
	{"net-connections", "connections", 1, 500, func(t *trial, ctx context.Context) error { return t.network(ctx, t.size, 16) }},
	{"net-bytes", "bytes", 16, 1_000_000_000, func(t *trial, ctx context.Context) error { return t.network(ctx, 1, t.size) }},
	{"sessions", "conversations", 1, 1_000, (*trial).sessions},
	{"fleet-sessions", "sessions", 1, 1_000, (*trial).fleetSessions},
	{"fleet-audit", "calls", 1, 500, (*trial).fleetAudit},
	{"fleet-seed", "files", 1, 5_000, (*trial).fleetSeed},
}

// repeats is how many samples stand behind each figure.
const repeats = 3

// trial is one run of a suite, at one size.
type trial struct {
	*lab
	size  int
	names []string
	times map[string]*samples
	// peak is the highest RSS of any host that was looked at, in MiB.
	peak map[string]float64
	// env has more variables for its commands.
	env []string
}

func newTrial(l *lab, size int) *trial {
	return &trial{lab: l, size: size, times: map[string]*samples{}, peak: map[string]float64{}}
}

// Run prints the table of inputs, and then that of the commands which take none.
func (c *wideCmd) Run(ctx context.Context, l *lab) error {
	results := table{{"Large input", "Operation", "Small", "A tenth", "Large", "Large ÷ a tenth", "Host's peak RSS"}}
	for _, s := range suites {
		if !c.Only.MatchString(s.name) {
			continue
		}
		large := s.large / c.Shrink
		trials := []*trial{newTrial(l, s.small), newTrial(l, large/10), newTrial(l, large)}
		for _, t := range trials {
			progress("measuring %s, %d %s", s.name, t.size, s.unit)
			if err := s.run(t, ctx); err != nil {
				return fmt.Errorf("%s, %d %s: %w", s.name, t.size, s.unit, err)
			}
		}
		for _, name := range trials[0].names {
			small, tenth, full := trials[0].times[name].median(), trials[1].times[name].median(), trials[2].times[name].median()
			peak := ""
			if value, ok := trials[2].peak[name]; ok {
				peak = mib(value)
			}
			results.add(fmt.Sprintf("%s, %d %s", s.name, large, s.unit), name, ms(small), ms(tenth), ms(full), fmt.Sprintf("%.1f×", full/tenth), peak)
		}
	}
	results.print()
	if c.Only.MatchString("commands") {
		return printCommands(ctx, l)
	}
	if len(results) == 1 {
		return errNothingSelected
	}
	return nil
}

// time adds a sample under a name. If s has a host afterwards, its peak memory is noted too.
func (t *trial) time(name string, s *stack.Stack, work func() error) error {
	if t.times[name] == nil {
		t.names, t.times[name] = append(t.names, name), &samples{}
	}
	if err := t.times[name].time(work); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if s == nil || s.Host() == nil {
		return nil
	}
	used, err := footprintOf(s.Host().PID)
	t.peak[name] = max(t.peak[name], used.peak)
	return err
}

func (t *trial) turn(ctx context.Context, name string, s *stack.Stack, send sender, e exchange) error {
	return t.time(name, s, func() error { return send.check(ctx, e) })
}

// inOrder stops at the first step that fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func repeatedly(steps ...func() error) error { return inOrder(slices.Repeat(steps, repeats)...) }

// overRoutes times a session's second turn, so that no sample carries an earlier one in its history.
func (t *trial) overRoutes(ctx context.Context, e exchange) error {
	second := func(name string, s *stack.Stack, send sender) error {
		if err := send.check(ctx, textTurn); err != nil {
			return err
		}
		return t.turn(ctx, name, s, send, e)
	}
	steps := []func() error{func() error {
		b, err := t.startBare(ctx, bareOptions{})
		if err != nil {
			return err
		}
		defer b.close()
		return second("Bare SDK", nil, b.send)
	}}
	for _, r := range routes {
		steps = append(steps, func() error {
			return t.withHost(ctx, stack.Options{}, func(s *stack.Stack) error { return second(r.name, s, r.to(s)) })
		})
	}
	return repeatedly(steps...)
}

func (t *trial) toolResult(ctx context.Context) error {
	return t.overRoutes(ctx, shellTurn(fmt.Sprintf("yes 'a line of a long build log' | head -c %d", t.size)))
}

func (t *trial) skills(ctx context.Context) error {
	var options stack.Options
	for i := range wire.MaxSkills {
		name := fmt.Sprint("skill-", i)
		skill := wire.Skill{SkillID: name, Revision: 1, Name: name, Description: "Helps."}
		skill.Instructions = prose(t.size/wire.MaxSkills - len(skill.Name) - len(skill.Description))
		skill.ContentDigest = skill.Digest()
		options.Owners.Skills = append(options.Owners.Skills, skill)
	}
	return repeatedly(func() error {
		return t.withOwners(ctx, options, func(s *stack.Stack) error {
			return inOrder(
				func() error { return t.time("Start to ready", s, func() error { return s.Replace(ctx) }) },
				func() error { return t.turn(ctx, "Turn that uses a skill", s, toHost(s), skillTurn("skill-0")) },
				func() error { return t.turn(ctx, "Text turn", s, toHost(s), textTurn) },
			)
		})
	})
}

// queue has every caller send at once.
func (t *trial) queue(ctx context.Context) error {
	crowd := func(name string, maxPending int) func() error {
		return func() error {
			return t.withHost(ctx, stack.Options{Terms: terms.Terms{MaxPending: maxPending}}, func(s *stack.Stack) error {
				var callers errgroup.Group
				return t.time(name, s, func() error {
					for range t.size {
						callers.Go(func() error {
							err := toHost(s).check(ctx, textTurn)
							if maxPending < t.size && wire.CodeOf(err).Class() == wire.ClassBusy {
								return nil
							}
							return err
						})
					}
					return callers.Wait()
				})
			})
		}
	}
	return repeatedly(crowd("All answered, from a queue that holds them", t.size), crowd("All answered or refused, by a queue of 16", terms.DefaultMaxPending))
}

// writeFiles makes different files of 1 KiB, a hundred to a folder.
func writeFiles(dir string, files int) error {
	text := prose(1014)
	for i := range files {
		path := filepath.Join(dir, fmt.Sprint(i/100), fmt.Sprint(i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, fmt.Appendf(nil, "%s%9d\n", text, i), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) workspace(ctx context.Context) error {
	return t.withHost(ctx, stack.Options{}, func(s *stack.Stack) error {
		if err := writeFiles(s.Workspace, t.size); err != nil {
			return err
		}
		command := func(name, program string, args ...string) func() error {
			return func() error { return t.time(name, nil, exec.CommandContext(ctx, program, args...).Run) }
		}
		return repeatedly(
			func() error { return t.turn(ctx, "Text turn", s, toHost(s), textTurn) },
			func() error { return t.time("Suspend", s, func() error { return s.Suspend(ctx) }) },
			func() error { return t.time("Resume", s, func() error { return s.Resume(ctx) }) },
			command("`agenthost --flush-workspace`", t.binary("agenthost"), "--flush-workspace", s.Workspace),
			command("`sha256sum` of the same files", "find", s.Workspace, "-type", "f", "-exec", "sha256sum", "{}", "+"),
		)
	})
}

func (t *trial) history(ctx context.Context) error {
	return t.withHost(ctx, stack.Options{}, func(s *stack.Stack) error {
		if err := toHost(s).talk(ctx, t.size); err != nil {
			return err
		}
		var cacheLost atomic.Bool
		s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
			if cacheLost.Load() && call.Pattern == wire.PatternMaterialRead && strings.HasSuffix(strings.ToLower(call.Path), "cache") {
				return ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)
			}
			return nil
		})
		recovery := func(name string, want wire.RecoveryMode, start func(context.Context) error) func() error {
			return func() error {
				cacheLost.Store(want == wire.RecoveryJournalRebuild)
				err := t.time(name, s, func() error { return start(ctx) })
				if err == nil && s.Host().RecoveryMode() != want {
					return fmt.Errorf("%s: the host recovered by %s", name, s.Host().RecoveryMode())
				}
				return err
			}
		}
		shell := shellTurn("true")
		return inOrder(
			func() error {
				return repeatedly(
					func() error { return t.turn(ctx, "Text turn", s, toHost(s), textTurn) },
					func() error { return t.turn(ctx, "Turn with a shell command", s, toHost(s), shell) },
				)
			},
			func() error {
				return repeatedly(
					func() error { return t.time("Suspend", s, func() error { return s.Suspend(ctx) }) },
					recovery("Resume", wire.RecoveryNativeCache, s.Resume),
					recovery("Replace the host, from the cache", wire.RecoveryNativeCache, s.Replace),
				)
			},
			func() error {
				return repeatedly(recovery("Replace the host, from the journal", wire.RecoveryJournalRebuild, s.Replace))
			},
			s.Close,
			func() error { return t.sessionCommands(ctx, s) },
		)
	})
}
