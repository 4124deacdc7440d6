package operator

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// progress counts owners on one line of a terminal.
type progress struct {
	terminal io.Writer
	// kind and verb say what is counted, as "Website" and "planned".
	kind, verb string

	mu   sync.Mutex
	done int
}

const clearLine = "\r\x1b[K"

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// terminalOf returns the command's standard error if that is a terminal, and otherwise a writer that discards.
func (p *program) terminalOf(cmd *cobra.Command) io.Writer {
	if p.isTerminal(cmd.ErrOrStderr()) {
		return cmd.ErrOrStderr()
	}
	return io.Discard
}

func newProgress(terminal io.Writer, kind, verb string) *progress {
	fmt.Fprintf(terminal, "%s: listing", kind)
	return &progress{terminal: terminal, kind: kind, verb: verb}
}

func (p *progress) advance(total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	fmt.Fprintf(p.terminal, "%s%s: %s %d of %d", clearLine, p.kind, p.verb, p.done, total)
}

func (p *progress) clear() { fmt.Fprint(p.terminal, clearLine) }
