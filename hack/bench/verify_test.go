package bench

import (
	"regexp"
	"testing"
	"time"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

// verificationTime matches the time that package verify logs, which leaves out the start of the control plane.
var verificationTime = regexp.MustCompile(`Verified in (\S+)`)

// BenchmarkVerify runs the tests that call verify.Controller, one at a time.
func BenchmarkVerify(b *testing.B) {
	scaffold := scratch.New(b)
	scaffold.Run(b, scratch.Build(b, scratch.Generator), "new", "Website", "--group", "web.example.com")
	type subject struct {
		name   string
		module scratch.Module
		pkg    string
	}
	subjects := []subject{
		{"What `new` writes", scaffold, "./controller"},
		{"examples/website", "../..", "./examples/website/controller"},
		{"examples/cache", "../..", "./examples/cache/controller"},
		{"examples/database, both controllers", "../../examples/database", "."},
	}
	t := newTable("Verifying a controller", "Controller", "Time")
	for _, s := range sized(subjects, subjects[:1]) {
		output := s.module.Run(b, "go", "test", "-count=1", "-v", "-vet=off", "-run=Verification", s.pkg)
		var longest time.Duration
		for _, match := range verificationTime.FindAllStringSubmatch(output, -1) {
			took, err := time.ParseDuration(match[1])
			must(b, err)
			longest = max(longest, took)
		}
		if longest == 0 {
			b.Fatalf("%s verified nothing:\n%s", s.name, output)
		}
		t.row(s.name, duration(longest))
	}
	t.print()
}
