//go:build !linux

package kubelet

import "syscall"

// processAttributes give a server a process group.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
