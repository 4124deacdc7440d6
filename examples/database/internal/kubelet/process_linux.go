package kubelet

import "syscall"

// processAttributes give a server a process group, and end it however the test process ends.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
