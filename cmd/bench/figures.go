package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/agenthost/agenthost/cmd/internal/fleet/fleettest"
)

const mebibyte = 1 << 20

// samples are measurements of one thing. Times are in milliseconds.
type samples []float64

func (s *samples) add(d time.Duration) { *s = append(*s, d.Seconds()*1000) }

// time adds how long work takes.
func (s *samples) time(work func() error) error {
	began := time.Now()
	err := work()
	s.add(time.Since(began))
	return err
}

// percentile is by nearest rank, so it is always one of the samples.
func (s samples) percentile(p float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(p*float64(len(s))/100))-1]
}

func (s samples) median() float64 { return s.percentile(50) }

func (s samples) mean() float64 {
	var sum float64
	for _, sample := range s {
		sum += sample
	}
	return sum / float64(len(s))
}

// minus subtracts sample by sample.
func (s samples) minus(other samples) samples {
	differences := slices.Clone(s)
	for i := range differences {
		differences[i] -= other[i]
	}
	return differences
}

// table is printed as Markdown. Its first row is the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) print() {
	if len(t) < 2 {
		return
	}
	for i, row := range t {
		fmt.Println("|", strings.Join(row, " | "), "|")
		if i == 0 {
			fmt.Println(strings.Repeat("|---", len(row)) + "|")
		}
	}
	fmt.Println()
}

func ms(value float64) string  { return fmt.Sprintf("%.1f ms", value) }
func mib(value float64) string { return fmt.Sprintf("%.1f MiB", value) }

// footprint is what a process has used so far. Memory is in MiB.
type footprint struct {
	// private is the part of resident that is not mapped from a file, and so cannot be shared.
	resident, private, peak float64
	cpu                     time.Duration
}

func footprintOf(pid int) (footprint, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return footprint{}, err
	}
	status, statusErr := process.NewStatus()
	stat, statErr := process.Stat()
	return footprint{
		resident: float64(status.VmRSS) / mebibyte, private: float64(status.RssAnon) / mebibyte, peak: float64(status.VmHWM) / mebibyte,
		cpu: time.Duration(stat.CPUTime() * float64(time.Second)),
	}, errors.Join(statusErr, statErr)
}

// footprintOfAll adds up what a process and its descendants use.
func footprintOfAll(pid int) (footprint, error) {
	all, err := footprintOf(pid)
	family, familyErr := fleettest.Processes()
	for _, process := range family.Below(pid) {
		one, _ := footprintOf(process.PID) // One that has ended uses nothing.
		all.resident, all.private, all.cpu = all.resident+one.resident, all.private+one.private, all.cpu+one.cpu
	}
	return all, errors.Join(err, familyErr)
}

// The generations of processes below a host.
const (
	supervisor = iota + 1
	warden
	nativeRuntime
)

// descendant finds the living process that is some generations below the start of a line of only children.
func descendant(pid, generations int) (int, error) {
	family, err := fleettest.Processes()
	if line := family.Below(pid); len(line) >= generations {
		return line[generations-1].PID, nil
	}
	return 0, errors.Join(fmt.Errorf("process %d has fewer than %d descendants", pid, generations), err)
}
