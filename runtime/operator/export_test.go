package operator

import (
	"context"
	"io"

	"github.com/go-logr/logr"
)

// SetProcessLoggers is what Main calls with the logger of run.
var SetProcessLoggers = setProcessLoggers

// A Terminal is a writer that [Execute] takes for one.
type Terminal struct{ io.Writer }

// Execute is Main without the parts that belong to the process: arguments, signals, loggers and the exit.
func Execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer, controllers ...Controller) int {
	return programOf(controllers).executeWith(ctx, args, stdin, stdout, stderr)
}

// Execute is to [Program.Main] what [Execute] is to [Main].
func (p Program) Execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return newProgram(p).executeWith(ctx, args, nil, stdout, stderr)
}

func (p *program) executeWith(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	p.setLogger = func(logr.Logger) {}
	p.isTerminal = func(w io.Writer) bool {
		_, ok := w.(Terminal)
		return ok || isTerminal(w)
	}
	root := p.command()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return p.execute(ctx, root)
}
