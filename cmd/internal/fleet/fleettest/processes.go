package fleettest

import "github.com/prometheus/procfs"

// Family is the living processes at one moment, by their parent's ID.
type Family map[int][]procfs.ProcStat

// Processes reads the machine's.
func Processes() (Family, error) {
	all, err := procfs.AllProcs()
	family := Family{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.State != "Z" {
			family[stat.PPID] = append(family[stat.PPID], stat)
		}
	}
	return family, err
}

// Below lists a process's descendants.
func (f Family) Below(pid int) (all []procfs.ProcStat) {
	for _, child := range f[pid] {
		all = append(append(all, child), f.Below(child.PID)...)
	}
	return all
}
