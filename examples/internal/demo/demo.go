// Package demo shows an example at work on a throw-away control plane.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	// patience only delays a demonstration that fails, so it allows for a loaded machine.
	patience     = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// A Script is an operator, and what to do to it.
type Script struct {
	Cluster reconciletest.Options
	Manager manager.Options
	Setup   reconciletest.Setup
	// PlayNodes has the test kit play pods and volumes.
	PlayNodes bool
	Acts      []Act
}

// An Act does one thing on the stage.
type Act func(context.Context, Stage) error

// A Stage is a control plane with the operator running.
type Stage struct {
	*reconciletest.Cluster
	Out io.Writer
	// Nodes is nil unless the script plays them.
	Nodes *reconciletest.Nodes

	run func(reconciletest.Setup) error
}

// Main plays the script on standard output, and exits if that fails.
func (s Script) Main() {
	fmt.Println("Starting a control plane on loopback...")
	cluster, err := reconciletest.Launch(s.Cluster)
	if err == nil {
		err = s.play(context.Background(), cluster, os.Stdout)
		cluster.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// Transcript plays the script on a control plane that ends with the test, and returns what it printed.
func (s Script) Transcript(t testing.TB) string {
	t.Helper()
	var out strings.Builder
	if err := s.play(t.Context(), reconciletest.Start(t, s.Cluster), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}

// play runs the operator on cluster for as long as the acts take.
func (s Script) play(ctx context.Context, cluster *reconciletest.Cluster, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	stage := Stage{Cluster: cluster, Out: out}
	if s.PlayNodes {
		stage.Nodes = reconciletest.NewNodes(cluster)
		group.Go(func() error { return stage.Nodes.Run(ctx) })
	}
	stopOperator := func() {}
	stage.run = func(setup reconciletest.Setup) (err error) {
		stopOperator()
		stopOperator, err = s.start(ctx, group, cluster, setup)
		return err
	}
	group.Go(func() error {
		defer stop()
		for _, act := range append([]Act{Upgrade(s.Setup)}, s.Acts...) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			err := act(ctx, stage)
			cancel()
			if err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// start runs a manager in group, until ctx ends or stop is called.
func (s Script) start(
	ctx context.Context, group *errgroup.Group, cluster *reconciletest.Cluster, setup reconciletest.Setup,
) (stop func(), err error) {
	s.Manager.Scheme, s.Manager.Metrics.BindAddress = cluster.Client.Scheme(), "0"
	mgr, err := manager.New(cluster.Config, s.Manager)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	if err := setup(ctx, mgr); err != nil {
		cancel()
		return nil, err
	}
	group.Go(func() error {
		defer close(stopped)
		return mgr.Start(ctx)
	})
	return func() { cancel(); <-stopped }, nil
}

// Upgrade stops the operator, and starts another build.
func Upgrade(setup reconciletest.Setup) Act {
	return func(_ context.Context, stage Stage) error { return stage.run(setup) }
}

// Plan runs this very program with the command plan, which must find changes, and prints that as the named operator's.
func Plan(operator string) Act {
	return func(ctx context.Context, stage Stage) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, self, "plan", "--kubeconfig", stage.Kubeconfig)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 1 {
			return errors.Join(fmt.Errorf("plan did not exit with 1, for changes:\n%s", output), err)
		}
		_, err = fmt.Fprintf(stage.Out, "$ %s plan\n%s", operator, output)
		return err
	}
}

// Say prints a heading.
func Say(text string) Act {
	return func(_ context.Context, stage Stage) error {
		_, err := fmt.Fprintf(stage.Out, "\n# %s\n", text)
		return err
	}
}

// Kubectl runs a command, whose arguments are split at spaces, and prints it with its output.
func Kubectl(command string) Act { return kubectl(command, regexp.MustCompile("")) }

// Show is like [Kubectl], but first repeats the command unseen until its output matches pattern.
func Show(command, pattern string) Act {
	return Retry(kubectl(command, regexp.MustCompile(pattern)))
}

// Retry repeats an act until it succeeds. The act must print nothing when it fails.
func Retry(act Act) Act {
	return func(ctx context.Context, stage Stage) error {
		for {
			// An attempt that the deadline cut short would hide the last real answer.
			err := act(context.WithoutCancel(ctx), stage)
			if err == nil || ctx.Err() != nil {
				return err
			}
			time.Sleep(pollInterval)
		}
	}
}

func kubectl(command string, want *regexp.Regexp) Act {
	return func(ctx context.Context, stage Stage) error {
		output, err := stage.KubectlCommand(ctx, strings.Fields(command)...).CombinedOutput()
		if err == nil && !want.Match(output) {
			err = fmt.Errorf("its output does not match %s", want)
		}
		if err != nil {
			return fmt.Errorf("kubectl %s: %w\n%s", command, err, output)
		}
		_, err = fmt.Fprintf(stage.Out, "$ kubectl %s\n%s\n", quoted(command), strings.TrimSpace(string(output)))
		return err
	}
}

var needsQuotes = regexp.MustCompile(`\S*[{[]\S*`)

// quoted returns command as it would be typed into a shell.
func quoted(command string) string { return needsQuotes.ReplaceAllString(command, "'$0'") }
