package copilot

// PID is the runtime's process ID as the host sees it, which tools do not.
func (r *Runtime) PID() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.warm != nil {
		return r.warm.process.confined.PID()
	}
	return r.session.process.confined.PID()
}
