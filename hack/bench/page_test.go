package bench

import (
	"flag"
	"os"
	"strings"
	"testing"
)

const (
	pagePath  = "../../docs/performance.md"
	chartPath = "../../docs/performance.svg"
)

var recording = flag.Bool("record", false, "write the tables into docs/performance.md, and draw its chart again")

// A page is Markdown in which each table follows a comment with its title, and ends at an empty line.
type page string

func marker(title string) string { return "<!-- " + title + " -->\n" }

// with returns p with that table in place of the old one. A table that the page does not show is left out.
func (p page) with(title, table string) page {
	before, old, found := strings.Cut(string(p), marker(title))
	if !found {
		return p
	}
	if _, after, more := strings.Cut("\n"+old, "\n\n"); more {
		table += "\n" + after
	}
	return page(before + marker(title) + table)
}

// cells returns those of the table with this title, by row. The first row is its head.
func (p page) cells(title string) (rows [][]string) {
	_, rest, _ := strings.Cut(string(p), marker(title))
	for line := range strings.Lines(rest) {
		if !strings.HasPrefix(line, "|") {
			break
		}
		if !strings.HasPrefix(line, "|-") {
			rows = append(rows, strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "| "), " |\n"), " | "))
		}
	}
	return rows
}

// record stores each table as soon as it is measured, so a run that is cut short keeps what it has.
func record(title, table string) error {
	old, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	updated := page(old).with(title, table)
	if err := os.WriteFile(pagePath, []byte(updated), 0o600); err != nil {
		return err
	}
	return os.WriteFile(chartPath, []byte(svgOf(barsOf(updated))), 0o600)
}

func TestTableReplacesOnlyItsOwn(t *testing.T) {
	const old page = "Words.\n\n<!-- A -->\n| a |\n|---|\n| 1 |\n\nMore.\n\n<!-- B -->\n\nLast.\n"
	const want page = "Words.\n\n<!-- A -->\n| 2 |\n\nMore.\n\n<!-- B -->\n| 3 |\n\nLast.\n"
	if got := old.with("A", "| 2 |\n").with("B", "| 3 |\n").with("C", "| 4 |\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
