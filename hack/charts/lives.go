package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// The steps of a release's life that both tools take.
const (
	install = iota
	upgrade
	deletion
	secondInstall
)

var stepNames = [...]string{"install", "upgrade", "deletion", "second install"}

type life [len(stepNames)]state

func (p *plane) live(ctx context.Context, steps [len(stepNames)]func() error) (l life, err error) {
	for i, step := range steps {
		if err = step(); err == nil {
			l[i], err = p.state(ctx)
		}
		if err != nil {
			return l, fmt.Errorf("%s: %w", stepNames[i], err)
		}
	}
	return l, nil
}

// ourRun is a life with package chart, whose operator is restarted after the install.
type ourRun struct {
	life
	writesAtRestart, requestsWhenIdle int64
}

func (r *ourRun) run(ctx context.Context, p *plane) error {
	o, err := p.startOperator(ctx)
	if err != nil {
		return err
	}
	defer func() { o.stop() }()
	restart := func() error {
		o.stop()
		next, err := p.startOperator(ctx)
		if err != nil {
			return err
		}
		o = next
		err = o.awaitReady(ctx, 0)
		r.writesAtRestart = o.writes.Load()
		if err == nil {
			r.requestsWhenIdle, err = o.idlePass(ctx)
		}
		return err
	}
	r.life, err = p.live(ctx, [...]func() error{
		install: func() error {
			if err := o.deploy(ctx, "install.json"); err != nil {
				return err
			}
			return restart()
		},
		upgrade:       func() error { return o.deploy(ctx, "upgrade.json") },
		deletion:      func() error { return o.uninstall(ctx) },
		secondInstall: func() error { return o.deploy(ctx, "install.json") },
	})
	return err
}

// helmsRun is a life with Helm, whose second install we then take over.
type helmsRun struct {
	program string
	life
	takenOver   state
	stillListed bool
}

func (r *helmsRun) run(ctx context.Context, p *plane) (err error) {
	helm := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, r.program, append(args, "--kubeconfig", p.Kubeconfig, "--namespace", p.name)...)
		cmd.Env = []string{"HOME=" + p.scratch} // No variable may point it at another cluster.
		var complaints strings.Builder
		cmd.Stderr = &complaints
		output, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, complaints.String())
		}
		return string(output), nil
	}
	step := func(args ...string) func() error {
		return func() error {
			_, err := helm(args...)
			return err
		}
	}
	deploy := func(command, values string) func() error {
		return step(command, p.name, filepath.Join(p.folder, "chart"), "--values", filepath.Join(p.folder, values))
	}
	r.life, err = p.live(ctx, [...]func() error{
		install:       deploy("install", "install.json"),
		upgrade:       deploy("upgrade", "upgrade.json"),
		deletion:      step("uninstall", p.name, "--wait"),
		secondInstall: deploy("install", "install.json"),
	})
	if err != nil {
		return err
	}

	o, err := p.startOperator(ctx)
	if err != nil {
		return err
	}
	defer o.stop()
	if err := o.deploy(ctx, "install.json"); err != nil {
		return fmt.Errorf("take-over: %w", err)
	}
	listed, err := helm("list", "--short")
	if err == nil {
		r.stillListed = strings.TrimSpace(listed) != ""
		r.takenOver, err = p.state(ctx)
	}
	return err
}
