package operator

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

// progress counts planned owners on one line of a terminal.
type progress struct {
	terminal io.Writer
	kind     string

	mu   sync.Mutex
	done int
}

const clearLine = "\r\x1b[K"

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func newProgress(terminal io.Writer, kind string) *progress {
	fmt.Fprintf(terminal, "%s: listing", kind)
	return &progress{terminal: terminal, kind: kind}
}

func (p *progress) advance(total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	fmt.Fprintf(p.terminal, "%s%s: planned %d of %d", clearLine, p.kind, p.done, total)
}

func (p *progress) clear() { fmt.Fprint(p.terminal, clearLine) }
