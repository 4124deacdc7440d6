package reconciletest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// launcher notes its process id and becomes the binary. envtest does not reveal the id.
// A webhook's Service is on loopback, so the API server must not ask a proxy for it.
const launcher = `#!/bin/sh
export NO_PROXY='*'
echo $$ >"$0.pid" && exec "$0.bin" "$@"
`

// watchdog waits for its input to close, which happens however the test process
// ends: by a panic, a timeout or a signal too.
const watchdog = `trap '' HUP INT QUIT TERM
read -r _
kill -9 $(cat "$0"/*.pid)
rm -rf "$0" || { sleep 1; rm -rf "$0"; }
`

// processes is the folder of a control plane, and the watchdog that ends what was started from it.
type processes struct {
	dir string
	// assets is the folder of the binaries.
	assets string
	stop   func()
}

func supervise(binaries []string) (*processes, error) {
	assets, err := obtainAssets(binaries)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "reconciletest-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", watchdog, dir)
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the watchdog: %w", err), os.Remove(dir))
	}
	// Waiting also keeps input from being collected, and so closed, once nobody refers to p.
	var running sync.WaitGroup
	running.Go(func() { _ = cmd.Wait() }) // At worst, a temporary folder is left.
	p := &processes{dir: dir, assets: assets, stop: func() {
		_ = input.Close()
		running.Wait()
	}}
	for _, name := range binaries {
		if err := p.install(name); err != nil {
			p.stop()
			return nil, err
		}
	}
	return p, nil
}

func (p *processes) install(name string) error {
	// A child forked while the file is open would make it too busy to execute.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(
		os.Symlink(filepath.Join(p.assets, name), p.command(name)+".bin"),
		os.WriteFile(p.command(name), []byte(launcher), 0o700),
	)
}

func (p *processes) path(name string) string { return filepath.Join(p.dir, name) }

// command is what to execute so that the watchdog ends the binary.
func (p *processes) command(name string) string { return p.path(name) }

func (p *processes) output(name string) (*os.File, error) {
	return os.OpenFile(p.path(name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
}

func (p *processes) kill(name string) error {
	return exec.Command("sh", "-c", `kill -9 "$(cat "$0.pid")"`, p.command(name)).Run()
}

// explain adds the end of a binary's output to its failure to start.
func (p *processes) explain(name string, err error) error {
	output, _ := os.ReadFile(p.path(name + ".log"))
	return fmt.Errorf("starting %s: %w; its output ends:\n%s", name, err, lastLines(string(output), 10))
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
