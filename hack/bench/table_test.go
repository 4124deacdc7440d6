package bench

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A table is printed as Markdown.
type table struct {
	strings.Builder
	title string
}

func newTable(title string, columns ...string) *table {
	t := &table{title: title}
	t.row(columns...)
	t.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
	return t
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// print also records the table, if the run is to. That of a short run is no measurement.
func (t *table) print() {
	fmt.Printf("\n### %s\n\n%s\n", t.title, t.String())
	if !*recording || testing.Short() {
		return
	}
	if err := record(t.title, t.String()); err != nil {
		log.Fatal(err)
	}
}

// perContender returns a row, or the head of a table, that has a column for each contender.
func perContender(first string, cell func(i int) string, last ...string) []string {
	cells := []string{first}
	for i := range contenders {
		cells = append(cells, cell(i))
	}
	return append(cells, last...)
}

func contenderName(i int) string { return contenders[i].name }

// number keeps three digits.
func number(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64)
	return strconv.FormatFloat(math.Round(rounded*100)/100, 'f', -1, 64)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return number(d.Seconds()*1e6) + " µs"
	case d < time.Second:
		return number(d.Seconds()*1e3) + " ms"
	}
	return number(d.Seconds()) + " s"
}

func ratio(a, b time.Duration) string { return number(a.Seconds()/b.Seconds()) + "×" }

// lead is the time of the fastest peer over ours, which comes first.
func lead(times []time.Duration) string { return ratio(slices.Min(times[1:]), times[0]) }
