package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A headline is a cell of the page that says how many times better we do than a peer.
type headline struct{ label, table, row, column string }

var headlines = []headline{
	{"Whole operator: 1,000 new sites", websiteTitle, newSitesRow, "Lead"},
	{"Whole operator: a restart", websiteTitle, restartRow, "Lead"},
	{"Whole operator: peak memory", websiteTitle, peakMemoryRow, "Lead"},
	{"Unchanged pass, 6 objects", idleTitle, "6 typed", "Lead"},
	{"Unchanged pass, 600 objects", idleTitle, "600 typed", "Lead"},
	{"First apply, 20 ms a request", firstApplyTitle, "20ms", "Lead"},
	{"Restart on 10,000 dependents", restartTitle, "Until idle", "Lead"},
	{"Heap, beside a typed informer", heapTitle, "10002 of the six kinds", "Lead"},
	{"Generating an operator of 10 kinds", generatingOperatorTitle, "10", "Lead"},
}

type bar struct {
	label string
	lead  float64
}

// barsOf returns the headlines that p has a figure for.
func barsOf(p page) (bars []bar) {
	for _, h := range headlines {
		rows := p.cells(h.table)
		row := slices.IndexFunc(rows, func(cells []string) bool { return cells[0] == h.row })
		if row < 0 || !slices.Contains(rows[0], h.column) {
			continue
		}
		figure, _, _ := strings.Cut(rows[row][slices.Index(rows[0], h.column)], "×")
		if lead, err := strconv.ParseFloat(figure, 64); err == nil {
			bars = append(bars, bar{h.label, lead})
		}
	}
	return bars
}

// svgOf draws each bar from 1×, on a logarithmic scale, in colours that show on white and on black.
func svgOf(bars []bar) string {
	const (
		width, top, rowHeight = 720, 56, 28
		even, perDoubling     = 340, 60 // in pixels: where 1× is, and how far 2× is from there
		grey, blue, orange    = "#768390", "#3987e5", "#d9772b"
	)
	x := func(lead float64) float64 { return even + perDoubling*math.Log2(min(max(lead, 0.5), 48)) }
	bottom := top + rowHeight*len(bars)
	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="14" fill=%q>`, width, bottom+28, grey)
	line(`<title>%s</title>`+"\n"+`<text y="20" font-size="16" font-weight="bold">%[1]s</text>`, "How many times better than the best peer")
	line(`<text y="40" font-size="12">Measured side by side. The scale is logarithmic, and below 1× the peer is ahead.</text>`)
	for tick := 0.5; tick <= 32; tick *= 2 {
		line(`<path d="M%.0f %dV%d" stroke=%q opacity="0.3"/><text x="%.0[1]f" y="%[5]d" text-anchor="middle" font-size="12">%g×</text>`, x(tick), top, bottom, grey, bottom+18, tick)
	}
	for i, b := range bars {
		y, colour := top+i*rowHeight, blue
		if b.lead < 1 {
			colour = orange
		}
		left, right := min(x(b.lead), even), max(x(b.lead), even)
		line(`<text y="%d">%s</text><rect x="%.0f" y="%d" width="%.0f" height="18" fill=%q/><text x="%.0f" y="%[1]d" font-weight="bold">%[8]s×</text>`,
			y+19, b.label, left, y+5, max(right-left, 1), colour, right+6, number(b.lead))
	}
	line(`<path d="M%d %dV%d" stroke=%q/>`+"\n</svg>", even, top, bottom, grey)
	return svg.String()
}

func TestChartShowsTheFiguresOfThePage(t *testing.T) {
	text, err := os.ReadFile(pagePath)
	must(t, err)
	drawn, err := os.ReadFile(chartPath)
	must(t, err)
	if bars := barsOf(page(text)); len(bars) == 0 || string(drawn) != svgOf(bars) {
		t.Errorf("%s does not show %v: run hack/bench.sh", chartPath, bars)
	}
}
