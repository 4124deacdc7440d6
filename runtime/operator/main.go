package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

const (
	exitChanges = 1
	exitFailure = 2
)

// errChanges is how plan asks for exitChanges.
var errChanges = errors.New("there are changes")

// Main is the main function of an operator that needs nothing but its controllers. See [Program.Main].
func Main(controllers ...Controller) {
	programOf(controllers).main()
}

// A Program is an operator with more than controllers, or whose controllers depend on flags.
type Program struct {
	// Controllers is called once the flags are parsed.
	Controllers func() []Controller
	// Manager may change the options that run has derived from its flags. It is optional.
	Manager func(*manager.Options)
	// Setup may add plain loops and webhooks to the manager of run, after the controllers. It is optional.
	Setup func(context.Context, manager.Manager) error
}

// Main carries out the command line, and exits.
//
//   - run, the default, runs the controllers until SIGINT or SIGTERM.
//   - render FILE... prints the dependents of the owners in the files, with no cluster.
//   - plan prints what run would change in a cluster, and exits with 1 if that is anything.
//   - migrate rewrites the stored owners, so that an old version of their API can be removed.
//
// A failure exits with 2. Every command also takes the flags that the program has defined with package flag.
func (p Program) Main() {
	newProgram(p).main()
}

func newProgram(p Program) *program {
	return &program{Program: p, name: filepath.Base(os.Args[0]), isTerminal: isTerminal, setLogger: setProcessLoggers}
}

// programOf can show the operator's name in its help, since the controllers are known before the flags.
func programOf(controllers []Controller) *program {
	p := newProgram(Program{Controllers: func() []Controller { return controllers }})
	if len(controllers) > 0 && controllers[0] != nil {
		p.name = controllers[0].core().Operator
	}
	return p
}

func (p *program) main() {
	os.Exit(p.execute(signals.SetupSignalHandler(), p.command()))
}

// setProcessLoggers sends to logger what any library logs. Helm uses the packages log and slog.
func setProcessLoggers(logger logr.Logger) {
	log.SetLogger(logger)
	klog.SetLogger(logger)
	slog.SetDefault(slog.New(logr.ToSlogHandler(logger)))
}

// A program is an operator's command line.
type program struct {
	Program
	// setLogger sets the process's loggers, which can be done only once.
	setLogger  func(logr.Logger)
	isTerminal func(io.Writer) bool

	verbosity int
	// name is the executable's until the controllers are known, and then the operator's.
	name string
	// controllers and scheme are set before any command runs.
	controllers []Controller
	scheme      *runtime.Scheme
}

func (p *program) command() *cobra.Command {
	root := p.runCommand()
	root.Use = p.name
	if flag.Lookup("version") == nil {
		root.Version = buildVersion()
	}
	root.Short = "Run the controllers (the default), or show what they would do"
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return p.prepare() }
	root.PersistentFlags().IntVar(&p.verbosity, "verbosity", 0, "how much to log: 1 and above explain each pass")
	root.AddCommand(p.runCommand(), p.renderCommand(), p.planCommand(), p.migrateCommand())

	flag.VisitAll(func(f *flag.Flag) {
		// controller-runtime defines this one when it is imported.
		if f.Name != "kubeconfig" && root.PersistentFlags().Lookup(f.Name) == nil {
			root.PersistentFlags().AddGoFlag(f)
		}
	})
	return root
}

// execute returns the exit code.
func (p *program) execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errChanges):
		return exitChanges
	case !errors.Is(err, errLogged):
		root.PrintErrf("%s: %v\n", root.Name(), err)
	}
	return exitFailure
}

// prepare checks the controllers, and finds what they share.
func (p *program) prepare() error {
	if p.Controllers != nil {
		p.controllers = p.Controllers()
	}
	if len(p.controllers) == 0 || slices.Contains(p.controllers, nil) {
		return errors.New("operator.Main needs at least one controller, and none may be nil")
	}
	p.name, p.scheme = p.controllers[0].core().Operator, runtime.NewScheme()
	if err := clientgoscheme.AddToScheme(p.scheme); err != nil {
		return err
	}
	for i, controller := range p.controllers {
		c := controller.core()
		sameKind := func(other Controller) bool { return other.core().For.GVK.GroupKind() == c.For.GVK.GroupKind() }
		err := errors.Join(c.err, controller.AddToScheme(p.scheme))
		switch {
		case err != nil:
			return c.wrap(err)
		case c.Operator != p.name:
			return c.wrap(fmt.Errorf("it is generated for the operator %q, and the first controller for %q: "+
				"they would not share a Lease", c.Operator, p.name))
		case slices.ContainsFunc(p.controllers[:i], sameKind):
			return c.wrap(errors.New("operator.Main has two controllers for this kind, " +
				"and each would prune the other's objects"))
		}
		c.rolloutGroup = c.rolloutGroupAmong(p.controllers[:i])
	}
	return nil
}

// startLogging returns a logger that writes JSON to the command's standard error.
func (p *program) startLogging(cmd *cobra.Command) logr.Logger {
	handler := slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.Level(-p.verbosity)})
	logger := logr.FromSlogHandler(handler)
	p.setLogger(logger)
	return logger
}
