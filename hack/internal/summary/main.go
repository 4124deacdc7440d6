// Command summary reads the output of go test -json. It prints what go test would have
// printed, and then how many tests and subtests passed, failed and were skipped. It
// exits with status 1 if any failed or none ran.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

func main() {
	verbose := flag.Bool("v", false, "also print the output of tests that do not fail")
	flag.Parse()
	if !summarize(os.Stdin, os.Stdout, *verbose) {
		os.Exit(1)
	}
}

// An event is a line of go test -json. Test is empty if it is about a whole package.
type event struct {
	Action, Package, Test, Output string
}

type summary struct {
	out     io.Writer
	verbose bool
	// counts is by action: pass, fail or skip.
	counts   map[string]int
	packages map[string]*progress
}

type progress struct {
	// running has the output so far of each test that has not ended.
	running map[string]string
	failed  bool
}

func summarize(in io.Reader, out io.Writer, verbose bool) (passed bool) {
	s := summary{out: out, verbose: verbose, counts: map[string]int{}, packages: map[string]*progress{}}
	for lines, err := bufio.NewReader(in), error(nil); err == nil; {
		var line string
		var e event
		if line, err = lines.ReadString('\n'); json.Unmarshal([]byte(line), &e) != nil {
			fmt.Fprint(out, line)
		} else {
			s.handle(e)
		}
	}
	fmt.Fprintf(out, "%d passed, %d failed, %d skipped\n", s.counts["pass"], s.counts["fail"], s.counts["skip"])
	return s.counts["fail"] == 0 && s.counts["pass"]+s.counts["skip"] > 0
}

func (s *summary) handle(e event) {
	p := s.packages[e.Package]
	if p == nil {
		p = &progress{running: map[string]string{}}
		s.packages[e.Package] = p
	}
	switch {
	case e.Output != "" && (s.verbose || e.Test == "" && e.Output != "PASS\n"):
		fmt.Fprint(s.out, e.Output)
	case e.Test == "" && e.Action == "fail":
		// A time-out or a crash leaves tests without an end, and a package that does not build has none.
		for test := range p.running {
			s.end(p, test, "fail")
		}
		if !p.failed {
			s.counts["fail"]++
		}
	case e.Test == "":
	case e.Action == "pass" || e.Action == "fail" || e.Action == "skip":
		s.end(p, e.Test, e.Action)
	case !strings.HasPrefix(e.Output, "=== "):
		p.running[e.Test] += e.Output
	}
}

func (s *summary) end(p *progress, test, action string) {
	s.counts[action]++
	if action != "pass" {
		fmt.Fprint(s.out, p.running[test])
	}
	p.failed = p.failed || action == "fail"
	delete(p.running, test)
}
